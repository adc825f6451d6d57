// Unnamed POSIX semaphores.
#include <semaphore.h>

#include "runtime.h"

int sem_init(sem_t *semaphore, UNUSED int is_shared, unsigned count)
{
    return with_errno(count > INT32_MAX ? -EINVAL : sync_call(RP_SYNC_INIT, semaphore, count, 0));
}

int sem_destroy(sem_t *semaphore)
{
    return with_errno(sync_call(RP_SYNC_DESTROY, semaphore, 0, 0));
}

int sem_wait(sem_t *semaphore)
{
    end_if_cancelled();
    return with_errno(unless_cancelled(sync_call(RP_SYNC_SEM_WAIT, semaphore, 0, 0)));
}

int sem_trywait(sem_t *semaphore)
{
    long result = sync_call(RP_SYNC_SEM_WAIT, semaphore, 0, RP_TRY);
    return with_errno(result == -EBUSY ? -EAGAIN : result);
}

int sem_timedwait(sem_t *semaphore, const struct timespec *deadline)
{
    end_if_cancelled();
    long result = sync_timed(RP_SYNC_SEM_WAIT, semaphore, 0, 0, CLOCK_REALTIME, deadline);
    return with_errno(unless_cancelled(result));
}

int sem_post(sem_t *semaphore)
{
    return with_errno(sync_call(RP_SYNC_SEM_POST, semaphore, 0, 0));
}

int sem_getvalue(sem_t *semaphore, int *count)
{
    *count = sync_call(RP_SYNC_SEM_VALUE, semaphore, 0, 0);
    return 0;
}
