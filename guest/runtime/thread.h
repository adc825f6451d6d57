// What libc keeps inside the opaque types of <pthread.h>, and how <threads.h> reports errors.
#pragma once

#include <errno.h>
#include <pthread.h>
#include <threads.h>

// Only detach_state and stack have an effect. The rest is kept for the program to read back.
struct thread_attributes {
    int detach_state, scope, policy, inherit, priority;
    size_t stack_size, guard_size;
    char *stack; // its lowest address, if the program brings one
};
_Static_assert(sizeof(struct thread_attributes) <= sizeof(pthread_attr_t), "must fit");

// Null unless the program can bring a stack of its own.
__attribute__((__weak__)) int __create_on_stack(pthread_t *thread,
                                                const struct thread_attributes *attributes,
                                                void *(*function)(void *), void *argument);

// The same word as in glibc, whose static initialisers then work.
#define MUTEX_TYPE(mutex) ((mutex)->__u.__i[4])
// Not the first, which the kernel marks in a destroyed object.
#define CONDITION_CLOCK(condition) ((condition)->__u.__i[1])

static inline int c11_result(int error)
{
    switch (error) {
    case 0:
        return thrd_success;
    case EBUSY:
        return thrd_busy;
    case ENOMEM:
        return thrd_nomem;
    case ETIMEDOUT:
        return thrd_timedout;
    default:
        return thrd_error;
    }
}
