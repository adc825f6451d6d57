// How calls tell observe.c, which depends on them, what they do.
#pragma once

#include "kernel/thread.h"

// When races are looked for, this is told what calls do to the program. An edge orders two threads.
extern struct observer {
    void (*access)(struct thread *self, uint64_t address, uint64_t size, bool write);
    void (*edge)(struct thread *self, uint64_t key, bool is_release);
    void (*block)(struct thread *self, uint64_t start, uint64_t size); // new, or with 0 freed
} observer;
