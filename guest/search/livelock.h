// Ends a planned run once it is certain that its threads would spin for ever.
#pragma once

#include "kernel/thread.h"

// Each step goes to both: when the thread arrives at it, and when it may take it.
void watch_for_livelock(struct thread *self, uint32_t hook, uint64_t address);
void check_step_is_idle(struct thread *self, uint32_t hook, uint64_t address);
uint64_t next_livelock_check(void); // the first step at which they do anything

// Whether a word has changed just as a copy of the checksum does in a cycle that loads these
// values.
bool is_later_checksum(uint64_t earlier, uint64_t later, const uint64_t *values, unsigned count);
