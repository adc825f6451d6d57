// Locks and their kin are used, made and destroyed. Just the variables named racy_* race.
#include <semaphore.h>
#include <stdlib.h>
#include <threads.h>
#include <time.h>

#include "pairs.h"

// clang-format off
#define OBJECT(type, name, first, second) \
    type name;                            \
    PAIR(name, type *it = &name; first, type *it = &name; second)
#define LOCKED(lock, body) pthread_mutex_lock(lock); body; pthread_mutex_unlock(lock)

static pthread_mutex_t guard;
static const struct timespec long_ago;

OBJECT(pthread_mutex_t, racy_destroyed_mutex, LOCKED(it, ), pthread_mutex_destroy(it))
OBJECT(pthread_mutex_t, racy_late_init, pthread_mutex_init(it, NULL); LOCKED(it, ), LOCKED(it, ))
OBJECT(pthread_mutex_t, racy_assigned, *it = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER, LOCKED(it, ))
OBJECT(pthread_mutex_t, last_holder_destroys, LOCKED(it, ), LOCKED(it, ); pthread_mutex_destroy(it))
OBJECT(mtx_t, racy_c11_mutex, mtx_lock(it); mtx_unlock(it), mtx_destroy(it))
OBJECT(pthread_spinlock_t, racy_spinlock, pthread_spin_init(it, 0), pthread_spin_trylock(it))
OBJECT(pthread_rwlock_t, racy_rwlock, pthread_rwlock_rdlock(it); pthread_rwlock_unlock(it),
       pthread_rwlock_destroy(it))
OBJECT(pthread_cond_t, racy_signal_after_unlock, LOCKED(&guard, ); pthread_cond_signal(it),
       LOCKED(&guard, ); pthread_cond_destroy(it))
OBJECT(pthread_cond_t, signal_before_unlock, LOCKED(&guard, pthread_cond_signal(it)),
       LOCKED(&guard, ); pthread_cond_destroy(it))
OBJECT(pthread_cond_t, racy_wait, LOCKED(&guard, pthread_cond_timedwait(it, &guard, &long_ago)),
       pthread_cond_destroy(it))
OBJECT(pthread_cond_t, only_used, pthread_cond_broadcast(it),
       LOCKED(&guard, pthread_cond_timedwait(it, &guard, &long_ago)))
OBJECT(sem_t, racy_post, sem_post(it), sem_destroy(it))
OBJECT(sem_t, racy_failed_wait, sem_trywait(it), sem_init(it, 0, 1))
OBJECT(sem_t, waiter_destroys, sem_post(it), sem_wait(it); sem_destroy(it))
OBJECT(pthread_barrier_t, racy_barrier, pthread_barrier_init(it, NULL, 1), pthread_barrier_wait(it))
// clang-format on

static pthread_mutex_t recursive;
static pthread_barrier_t *meeting;
static pthread_cond_t *awaited;
volatile int results[3], racy_between_workers;

// POSIX lets a barrier go once one thread has left it, and a condition once all are woken.
static void *work(void *index)
{
    LOCKED(&recursive, LOCKED(&recursive, ));
    if (pthread_barrier_wait(meeting) == PTHREAD_BARRIER_SERIAL_THREAD) {
        pthread_barrier_destroy(meeting);
        free(meeting);
    }
    static int arrivals;
    pthread_mutex_lock(&guard);
    if (++arrivals == 3) {
        pthread_cond_broadcast(awaited);
        pthread_cond_destroy(awaited);
        free(awaited);
    }
    while (arrivals < 3)
        pthread_cond_wait(awaited, &guard);
    pthread_mutex_unlock(&guard);
    results[(long)index] = 1;
    if (is_chosen("racy_between_workers"))
        racy_between_workers = 1;
    return NULL;
}

// The last thread to end runs this, after all that the others did.
static void clear_results(void)
{
    results[0] = results[1] = results[2] = 0;
}

int main(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&recursive, &attributes);
    pthread_barrier_init(meeting = malloc(sizeof *meeting), NULL, 3);
    pthread_cond_init(awaited = malloc(sizeof *awaited), NULL);
    atexit(clear_results);
    pthread_t detached, never_joined;
    pthread_create(&detached, NULL, work, (void *)1);
    pthread_detach(detached);
    pthread_create(&never_joined, NULL, work, (void *)2);
    pthread_exit(work(NULL));
}
