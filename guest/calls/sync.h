// The calls on locks, conditions, semaphores, barriers and threads: enum rp_sync.
#pragma once

#include "kernel/thread.h"

// A caller that expects checks gets a quick path for them, and the others a shorter one without.
int64_t synchronise(struct thread *self, bool expects_checks);
