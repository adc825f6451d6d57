// The attribute objects of threads, mutexes, conditions, read-write locks and barriers.
#include <limits.h>

#include "runtime.h"
#include "thread.h"

#define THREAD(attributes) ((struct thread_attributes *)(attributes))

#define THREAD_ATTRIBUTE(name, type, field, is_valid)                         \
    int pthread_attr_set##name(pthread_attr_t *attributes, type value)        \
    {                                                                         \
        if (!(is_valid))                                                      \
            return EINVAL;                                                    \
        THREAD(attributes)->field = value;                                    \
        return 0;                                                             \
    }                                                                         \
    int pthread_attr_get##name(const pthread_attr_t *attributes, type *value) \
    {                                                                         \
        *value = THREAD(attributes)->field;                                   \
        return 0;                                                             \
    }

THREAD_ATTRIBUTE(detachstate, int, detach_state, value == 0 || value == 1)
THREAD_ATTRIBUTE(scope, int, scope, value == 0 || value == 1)
THREAD_ATTRIBUTE(inheritsched, int, inherit, value == 0 || value == 1)
THREAD_ATTRIBUTE(schedpolicy, int, policy, value >= 0)
THREAD_ATTRIBUTE(stacksize, size_t, stack_size, value >= PTHREAD_STACK_MIN)
THREAD_ATTRIBUTE(guardsize, size_t, guard_size, 1)

int pthread_attr_init(pthread_attr_t *attributes)
{
    *THREAD(attributes) =
        (struct thread_attributes){.stack_size = RP_STACK_SIZE, .guard_size = 4096};
    return 0;
}

int pthread_attr_destroy(UNUSED pthread_attr_t *attributes)
{
    return 0;
}

int pthread_attr_setschedparam(pthread_attr_t *attributes, const struct sched_param *parameters)
{
    THREAD(attributes)->priority = parameters->sched_priority;
    return 0;
}

int pthread_attr_getschedparam(const pthread_attr_t *attributes, struct sched_param *parameters)
{
    parameters->sched_priority = THREAD(attributes)->priority;
    return 0;
}

// The other kinds are one word with a byte for each setting. Only the low byte has an effect.
enum setting {
    TYPE_OR_CLOCK,
    SHARED,
    PROTOCOL,
};

#define SETTING(kind, name, setting, maximum)                                                \
    int pthread_##kind##attr_set##name(pthread_##kind##attr_t *attributes, int value)        \
    {                                                                                        \
        if (value < 0 || value > (maximum))                                                  \
            return EINVAL;                                                                   \
        ((unsigned char *)attributes)[setting] = value;                                      \
        return 0;                                                                            \
    }                                                                                        \
    int pthread_##kind##attr_get##name(const pthread_##kind##attr_t *attributes, int *value) \
    {                                                                                        \
        *value = ((const unsigned char *)attributes)[setting];                               \
        return 0;                                                                            \
    }

#define ATTRIBUTES(kind)                                                        \
    int pthread_##kind##attr_init(pthread_##kind##attr_t *attributes)           \
    {                                                                           \
        *attributes = (pthread_##kind##attr_t){0};                              \
        return 0;                                                               \
    }                                                                           \
    int pthread_##kind##attr_destroy(UNUSED pthread_##kind##attr_t *attributes) \
    {                                                                           \
        return 0;                                                               \
    }                                                                           \
    SETTING(kind, pshared, SHARED, PTHREAD_PROCESS_SHARED)

ATTRIBUTES(mutex)
ATTRIBUTES(cond)
ATTRIBUTES(rwlock)
ATTRIBUTES(barrier)
SETTING(mutex, type, TYPE_OR_CLOCK, PTHREAD_MUTEX_ADAPTIVE_NP)
SETTING(mutex, protocol, PROTOCOL, PTHREAD_PRIO_PROTECT)
SETTING(cond, clock, TYPE_OR_CLOCK, CLOCK_MONOTONIC)
