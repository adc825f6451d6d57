// Runs a planned run under the settings' memory model. docs/internals/search.md has the ideas.
#pragma once

#include "kernel/thread.h"

// Each step goes to both: first of all when the thread arrives, and last of all before it takes it.
void finish_last_step(struct thread *self);
void weaken_access(struct thread *self, uint32_t hook, uint64_t address);
