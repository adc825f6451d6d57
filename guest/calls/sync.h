// The calls on locks, conditions, semaphores, barriers and threads: enum rp_sync.
#pragma once

#include "kernel/thread.h"

int64_t synchronise(struct thread *self);
