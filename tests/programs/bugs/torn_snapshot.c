// A seqlock reader that checks for a changed sequence, but not for an update already under way.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static atomic_int sequence, width = 2, height = 6;

static void *reshape(void *unused)
{
    atomic_fetch_add(&sequence, 1);
    atomic_store(&width, 3);
    atomic_store(&height, 4);
    atomic_fetch_add(&sequence, 1);
    return unused;
}

static void *measure(void *unused)
{
    for (;; sched_yield()) {
        int before = atomic_load(&sequence);
#ifdef FIXED
        if (before % 2)
            continue;
#endif
        int area = atomic_load(&width);
        area *= atomic_load(&height);
        if (atomic_load(&sequence) == before) {
            assert(area == 12);
            return unused;
        }
    }
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, reshape, NULL);
    pthread_create(&threads[1], NULL, measure, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
