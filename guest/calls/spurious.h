// Under the check `spurious`, lets happen what the standards allow to happen for no reason.
#pragma once

#include "kernel/findings.h"

extern uint64_t spurious_count; // of all threads, in this run

// In place of a wait, with the kernel's stripe. If true, other threads have had a chance to run.
bool wakes_spuriously(struct thread *self, uint64_t deadline);
// Before a compare-and-swap, once its thread has its turn.
void tempt_swap(struct thread *self, uint32_t hook, uint64_t address);
