// Adds the glibc extensions that programs commonly use to musl's <pthread.h>.
#pragma once

#include_next <pthread.h>

#define PTHREAD_MUTEX_TIMED_NP PTHREAD_MUTEX_NORMAL
#define PTHREAD_MUTEX_RECURSIVE_NP PTHREAD_MUTEX_RECURSIVE
#define PTHREAD_MUTEX_ERRORCHECK_NP PTHREAD_MUTEX_ERRORCHECK
#define PTHREAD_MUTEX_ADAPTIVE_NP 3
#define PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP      \
    {                                               \
        {                                           \
            {                                       \
                0, 0, 0, 0, PTHREAD_MUTEX_RECURSIVE \
            }                                       \
        }                                           \
    }
#define PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP      \
    {                                                \
        {                                            \
            {                                        \
                0, 0, 0, 0, PTHREAD_MUTEX_ERRORCHECK \
            }                                        \
        }                                            \
    }
#define PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP PTHREAD_MUTEX_INITIALIZER

#ifdef _GNU_SOURCE
union sigval;
int pthread_yield(void);
int pthread_sigqueue(pthread_t, int, union sigval);
int pthread_attr_setaffinity_np(pthread_attr_t *, size_t, const cpu_set_t *);
int pthread_mutex_clocklock(pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);
#endif
