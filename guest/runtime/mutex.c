// Mutexes and spinlocks. The kernel holds their state, so only misuse or recursion reads one.
#include "runtime.h"
#include "thread.h"

int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    MUTEX_TYPE(mutex) = attributes ? (unsigned char)attributes->__attr : PTHREAD_MUTEX_NORMAL;
    return -sync_call(RP_SYNC_INIT, mutex, 0, 0);
}

int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    return -sync_call(RP_SYNC_DESTROY, mutex, 0, 0);
}

static inline int lock(pthread_mutex_t *mutex, int flags, clockid_t clock,
                       const struct timespec *deadline)
{
    long result = sync_timed(RP_SYNC_LOCK, mutex, 0, flags, clock, deadline);
    if (result != -EDEADLK)
        return -result;
    int type = MUTEX_TYPE(mutex);
    if (type == PTHREAD_MUTEX_RECURSIVE)
        return -sync_call(RP_SYNC_LOCK, mutex, 0, RP_RECURSIVE);
    if (flags & RP_TRY)
        return EBUSY;
    if (type == PTHREAD_MUTEX_ERRORCHECK)
        return EDEADLK;
    return -sync_timed(RP_SYNC_LOCK, mutex, 0, RP_FORCE, clock, deadline);
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return lock(mutex, 0, CLOCK_REALTIME, NULL);
}

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return lock(mutex, RP_TRY, CLOCK_REALTIME, NULL);
}

int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                            const struct timespec *deadline)
{
    return lock(mutex, 0, clock, deadline);
}

int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
    return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, deadline);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    long result = sync_call(RP_SYNC_UNLOCK, mutex, 0, 0);
    if (result != -EPERM)
        return -result;
    int type = MUTEX_TYPE(mutex);
    if (type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK)
        return EPERM;
    // As on Linux, anyone may unlock a normal mutex, locked or not.
    sync_call(RP_SYNC_UNLOCK, mutex, 0, RP_FORCE);
    return 0;
}

int pthread_spin_init(pthread_spinlock_t *spinlock, UNUSED int is_shared)
{
    return -sync_call(RP_SYNC_INIT, spinlock, 0, 0);
}

int pthread_spin_destroy(pthread_spinlock_t *spinlock)
{
    return -sync_call(RP_SYNC_DESTROY, spinlock, 0, 0);
}

int pthread_spin_lock(pthread_spinlock_t *spinlock)
{
    return -sync_call(RP_SYNC_LOCK, spinlock, 0, RP_FORCE);
}

int pthread_spin_trylock(pthread_spinlock_t *spinlock)
{
    return sync_call(RP_SYNC_LOCK, spinlock, 0, RP_TRY) ? EBUSY : 0;
}

int pthread_spin_unlock(pthread_spinlock_t *spinlock)
{
    sync_call(RP_SYNC_UNLOCK, spinlock, 0, RP_FORCE);
    return 0;
}

int mtx_init(mtx_t *mutex, int type)
{
    pthread_mutexattr_t attributes = {type & mtx_recursive ? PTHREAD_MUTEX_RECURSIVE : 0};
    return c11_result(pthread_mutex_init((pthread_mutex_t *)mutex, &attributes));
}

int mtx_lock(mtx_t *mutex)
{
    return c11_result(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

int mtx_trylock(mtx_t *mutex)
{
    return c11_result(pthread_mutex_trylock((pthread_mutex_t *)mutex));
}

int mtx_timedlock(mtx_t *mutex, const struct timespec *deadline)
{
    return c11_result(pthread_mutex_timedlock((pthread_mutex_t *)mutex, deadline));
}

int mtx_unlock(mtx_t *mutex)
{
    return c11_result(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}
