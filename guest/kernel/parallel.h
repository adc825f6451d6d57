// The scheduler that runs threads on all CPUs at once.
#pragma once

#include "kernel/scheduler.h"

extern const struct scheduler parallel_scheduler;

// Its `step`, by name, so that the entry to the kernel can have it inline.
int64_t parallel_step(struct thread *self, uint32_t hook, uint64_t address);
