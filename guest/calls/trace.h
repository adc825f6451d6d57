// The trace of a replay, from which the harness finds races. races/entries.h has its entries.
#pragma once

#include "kernel/thread.h"
#include "races/entries.h"

// Since version 2, it is a count, as a uint32_t, and that many of struct window in order of number.
#define TRACE_FILE "opt/ringprint/trace"
#define ALL_HOOKS UINT32_MAX // as the count: every access is to have its stack

// The hook at `pc` is to give stacks in this window of the trace.
struct window {
    uint32_t number, pc;
};

extern uint64_t traced_accesses;

bool start_tracing(void); // false if this boot is not traced
void append_to_trace(struct trace_entry entry);
void append_log(const uint64_t *words, size_t count);

// A thread's call stack gets a number, and one that is new is told, from the innermost call out.
typedef void stack_teller(uint32_t number, const uint64_t *pcs, unsigned depth);
void prepare_stacks(void);
uint32_t number_stack(const struct thread *self, stack_teller *tell);

// So that the harness can name a local variable. Its owner is in the kernel.
struct owning_frame {
    uint64_t base, pc, size; // all 0 for none
};
struct owning_frame frame_with(const struct thread *owner, uint64_t address);

// These are about the thread's present entry to the kernel, and append what an entry refers to.
uint32_t trace_stack(const struct thread *self);
void trace_owner(const struct thread *self, uint64_t address);
void trace_access(const struct thread *self, uint64_t address, uint32_t hook, bool is_quick);
