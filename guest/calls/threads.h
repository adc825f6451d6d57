// The calls that start, end, join and detach a thread.
#pragma once

#include "kernel/thread.h"

int64_t thread_operation(struct thread *self, enum rp_sync operation, uint64_t id, uint64_t value);
