// Condition variables and barriers.
#include "runtime.h"
#include "thread.h"

int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes)
{
    CONDITION_CLOCK(condition) = attributes ? (unsigned char)attributes->__attr : CLOCK_REALTIME;
    return -sync_call(RP_SYNC_INIT, condition, 0, 0);
}

int pthread_cond_destroy(pthread_cond_t *condition)
{
    return -sync_call(RP_SYNC_DESTROY, condition, 0, 0);
}

// As on Linux, waiting with a normal mutex that the caller does not hold still waits.
static int may_force(long result, pthread_mutex_t *mutex)
{
    return result == -EPERM && MUTEX_TYPE(mutex) != PTHREAD_MUTEX_RECURSIVE &&
           MUTEX_TYPE(mutex) != PTHREAD_MUTEX_ERRORCHECK;
}

static int error_of_wait(long result)
{
    return unless_cancelled(result) == -EINTR ? 0 : -result;
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    long result = sync_call(RP_SYNC_WAIT, condition, (long)mutex, 0);
    if (may_force(result, mutex))
        result = sync_call(RP_SYNC_WAIT, condition, (long)mutex, RP_FORCE);
    return error_of_wait(result);
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *deadline)
{
    long result = sync_timed(RP_SYNC_WAIT, condition, (long)mutex, 0, clock, deadline);
    if (may_force(result, mutex))
        result = sync_timed(RP_SYNC_WAIT, condition, (long)mutex, RP_FORCE, clock, deadline);
    return error_of_wait(result);
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                           const struct timespec *deadline)
{
    return pthread_cond_clockwait(condition, mutex, CONDITION_CLOCK(condition), deadline);
}

int pthread_cond_signal(pthread_cond_t *condition)
{
    return -sync_call(RP_SYNC_SIGNAL, condition, 0, 0);
}

int pthread_cond_broadcast(pthread_cond_t *condition)
{
    return -sync_call(RP_SYNC_BROADCAST, condition, 0, 0);
}

int cnd_init(cnd_t *condition)
{
    return c11_result(pthread_cond_init((pthread_cond_t *)condition, NULL));
}

int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    return c11_result(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline)
{
    return c11_result(pthread_cond_clockwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex,
                                             CLOCK_REALTIME, deadline));
}

int pthread_barrier_init(pthread_barrier_t *barrier, UNUSED const pthread_barrierattr_t *attributes,
                         unsigned count)
{
    return count && count <= INT32_MAX ? -sync_call(RP_SYNC_INIT, barrier, count, 0) : EINVAL;
}

int pthread_barrier_destroy(pthread_barrier_t *barrier)
{
    return -sync_call(RP_SYNC_DESTROY, barrier, 0, 0);
}

int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    long result = sync_call(RP_SYNC_BARRIER, barrier, 0, 0);
    return result == 1 ? PTHREAD_BARRIER_SERIAL_THREAD : -result;
}
