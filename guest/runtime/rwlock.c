// Read-write locks.
#include <pthread.h>

#include "runtime.h"

int pthread_rwlock_init(pthread_rwlock_t *lock, UNUSED const pthread_rwlockattr_t *attributes)
{
    return -sync_call(RP_SYNC_INIT, lock, 0, 0);
}

int pthread_rwlock_destroy(pthread_rwlock_t *lock)
{
    return -sync_call(RP_SYNC_DESTROY, lock, 0, 0);
}

int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    return -sync_call(RP_SYNC_READ_LOCK, lock, 0, 0);
}

int pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
    return -sync_call(RP_SYNC_LOCK, lock, 0, 0);
}

int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock)
{
    return sync_call(RP_SYNC_READ_LOCK, lock, 0, RP_TRY) ? EBUSY : 0;
}

int pthread_rwlock_trywrlock(pthread_rwlock_t *lock)
{
    return sync_call(RP_SYNC_LOCK, lock, 0, RP_TRY) ? EBUSY : 0;
}

int pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, const struct timespec *deadline)
{
    return -sync_timed(RP_SYNC_READ_LOCK, lock, 0, 0, CLOCK_REALTIME, deadline);
}

int pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, const struct timespec *deadline)
{
    return -sync_timed(RP_SYNC_LOCK, lock, 0, 0, CLOCK_REALTIME, deadline);
}

int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    return -sync_call(RP_SYNC_UNLOCK, lock, RP_OF_RWLOCK, 0);
}
