// What the detector is told of a run. In a traced replay, the kernel writes these entries to CPU
// 0's input lane, which a replay does not otherwise write, and the harness reads them.
#pragma once

#include <stdint.h>

// Each entry is about the thread of the latest TRACE_THREAD.
enum trace_kind {
    TRACE_ACCESS,   // `value` bytes at `address`; bits: RP_HOOK_*; operation: its place
    TRACE_THREAD,   // value: its id; address: the top of its stack if it is new, else 0
    TRACE_FRAME,    // address: the next instruction of a new `stack`, innermost first
    TRACE_OWNER,    // the next access or call is to another's frame, at `address` with pc `value`
    TRACE_CALL,     // `operation` begins on the object at `address`; bits: enum rp_sync_flags
    TRACE_RETURN,   // likewise, when it has had its effect
    TRACE_ALLOCATE, // a block of `value` bytes at `address`
    TRACE_FREE,
    // Since version 2, a hook that has run often goes without stacks:
    TRACE_QUICK, // as TRACE_ACCESS, with the hook's pc as `stack`
    TRACE_SITE,  // the hook at pc `address`, whose bits and size are `value`, now writes to the log
    TRACE_LOG,   // `value` words of the log follow
};

// Under a weak memory model, an atomic access comes after one of its variable's latest stores. Its
// place is 1 for the very latest, and so on up to this. Under none, it is 0.
#define STORES_KEPT 8

struct trace_entry {
    uint64_t address;
    uint64_t value;
    uint32_t stack; // counted from 0, but from 1 in a call, where 0 is none
    uint8_t kind;
    uint8_t bits;
    uint16_t operation;
};

_Static_assert(sizeof(struct trace_entry) == 24, "version 1 is frozen");

// A word of the log is an access: its address, and above that the number of its hook's site, which
// is the pc divided by SITE_SPACING.
#define LOGGED_ADDRESS_BITS 40
#define SITE_SPACING 64 // no hook is shorter
#define MAX_SITES (1u << (64 - LOGGED_ADDRESS_BITS))

// A trace is counted off in windows of this many accesses, whichever way they are given.
#define WINDOW_ACCESSES 65536
