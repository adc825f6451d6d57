// The calls that are not synchronisation: enum rp_syscall.
#pragma once

#include "kernel/thread.h"

int64_t system_call(struct thread *self);
void emulate_rdtsc(struct thread *self);
