// The kernel's state for a lock, condition, semaphore or barrier.
#pragma once

#include "kernel/cpu.h"

// All that a lock operation writes on four CPUs is in the first cache line.
struct object {
    uint64_t address;
    uint32_t holder; // a thread's id, or RP_NONE
    uint32_t depth;
    uint32_t readers;
    uint32_t last_cpu; // of the latest acquisition
    // Threads that are in the queue or have just left it. A timer changes the queue without this
    // object's stripe, so only this count may be looked at before taking the kernel's.
    uint32_t waiters;
    bool waking;      // a woken thread has yet to try the lock again
    bool had_readers; // so that a release wakes everyone
    bool overtaking;  // by the swap-order perturbation: no other thread has had the lock yet
    struct rp_stripe *stripe; // guards all but the queue
    union rp_clock clock;

    struct object *next;
    uint32_t readers_xor;    // of their ids, which names the reader when there is only one
    uint32_t count;          // of a semaphore
    uint32_t size, arrivals; // of a barrier
    struct queue queue;
    struct object *next_nearby; // in the heap, or on the same stack

    // For calls/misuse.c.
    bool is_checked; // the program has used it, and not only libc
    bool is_destroyed;
    uint32_t locked_at, destroyer, destroyed_at;
} __attribute__((aligned(64)));

RP_INLINE bool is_held(const struct object *object)
{
    return object->holder != RP_NONE || object->readers;
}

// Takes the stripe of the object at this address, and makes the object if it is new.
struct object *lock_object(struct thread *self, uint64_t address);

RP_INLINE void unlock_object(const struct thread *self, struct object *object)
{
    rp_release(self->cpu->order, object->stripe);
}

// The same with no stripe, for a trial run, which has one CPU and is not recorded.
struct object *object_at(uint64_t address);

uint32_t holder_of(const struct object *object);
void reset_object(struct object *object, uint32_t count);

// Gives each object in a part of the heap to the visitor, with its stripe.
typedef void object_visitor(struct thread *self, struct object *object);
void visit_objects(struct thread *self, uint64_t start, uint64_t size, object_visitor *visit);

// Memory that is handed out again holds no lock: a block of the heap, or a stack with its
// thread-local variables. The caller has neither an object's stripe nor the kernel's.
void renew_objects(struct thread *self, uint64_t start, uint64_t size);
void renew_stack(struct thread *self, const struct thread *owner);
