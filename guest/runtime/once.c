// One-time initialisation.
#include <pthread.h>

#include "runtime.h"

static void unlock(void *once)
{
    unlock_internal(once);
}

int pthread_once(pthread_once_t *once, void (*initialise)(void))
{
    // Pairs with the release below: whoever sees the flag sees all that `initialise` did.
    if (__atomic_load_n(once, __ATOMIC_ACQUIRE))
        return 0;
    lock_internal(once);
    pthread_cleanup_push(unlock, once);
    if (!__atomic_load_n(once, __ATOMIC_ACQUIRE)) {
        initialise();
        __atomic_store_n(once, 1, __ATOMIC_RELEASE);
    }
    pthread_cleanup_pop(1);
    return 0;
}
