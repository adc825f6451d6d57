// A reference count that is lowered and then read again: two owners can both see zero.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_int references = 3, times_destroyed;

static void *release(void *unused)
{
#ifdef FIXED
    int left = atomic_fetch_sub(&references, 1) - 1;
#else
    atomic_fetch_sub(&references, 1);
    int left = atomic_load(&references);
#endif
    if (left == 0)
        atomic_fetch_add(&times_destroyed, 1);
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    pthread_create(&threads[0], NULL, release, NULL);
    pthread_create(&threads[1], NULL, release, NULL);
    pthread_create(&threads[2], NULL, release, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    assert(atomic_load(&times_destroyed) == 1);
    return 0;
}
