// The trace of a replay, from which the harness finds races. harness/ringprint/races/detector.py
// reads it from CPU 0's input lane, which a replay does not otherwise write.
#pragma once

#include "kernel/cpu.h"

// Each entry is about the thread of the latest TRACE_THREAD.
enum trace_kind {
    TRACE_ACCESS,   // `value` bytes at `address`; bits: RP_HOOK_*
    TRACE_THREAD,   // value: its id; address: the top of its stack if it is new, else 0
    TRACE_FRAME,    // address: the next instruction of a new `stack`, innermost first
    TRACE_OWNER,    // the next access or call is to another's frame, at `address` with pc `value`
    TRACE_CALL,     // `operation` begins on the object at `address`; bits: enum rp_sync_flags
    TRACE_RETURN,   // likewise, when it has had its effect
    TRACE_ALLOCATE, // a block of `value` bytes at `address`
    TRACE_FREE,
};

struct trace_entry {
    uint64_t address;
    uint64_t value;
    uint32_t stack; // counted from 0, but from 1 in a call, where 0 is none
    uint8_t kind;
    uint8_t bits;
    uint16_t operation;
};

_Static_assert(sizeof(struct trace_entry) == 24, "version 1 is frozen");

// Whether this boot is traced. CPU 0 calls it before the others start.
bool start_tracing(struct cpu *cpu);
bool on_traced_trap(struct thread *self); // false if the trap is not the tracer's
