// What a weak memory model consists of. model.c calls it, once there is more than one thread.
#pragma once

#include "kernel/thread.h"

struct kernel_call {
    uint64_t number, object, value, flags;
    uint64_t heap_end; // when it began
};

struct rules {
    // The thread takes its step next, and the access cannot fault.
    void (*access)(struct thread *self, uint32_t hook, uint64_t address);
    void (*fence)(struct thread *self, uint32_t hook);
    void (*before_call)(struct thread *self, const struct kernel_call *call);
    void (*start)(struct thread *self, struct thread *child);

    // The thread is back in the kernel, and no other has run since it left.
    void (*after_access)(void); // may be null
    void (*after_call)(struct thread *self, const struct kernel_call *call);

    // Lets every thread see every store so far. That is always allowed, so it is what a model does
    // about anything that it cannot follow.
    void (*settle)(void);
};

extern const struct rules tso_rules, c11_rules;
