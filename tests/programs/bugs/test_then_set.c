// A home-made spinlock that tests and sets in two steps, so two threads can both get in.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_bool locked;
static int occupants;

static void acquire(void)
{
#ifdef FIXED
    while (atomic_exchange(&locked, true))
        sched_yield();
#else
    while (atomic_load(&locked))
        sched_yield();
    atomic_store(&locked, true);
#endif
}

static void *enter(void *unused)
{
    acquire();
    occupants++; // deliberate race, unless FIXED
    assert(occupants == 1);
    occupants--;
    atomic_store(&locked, false);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, enter, NULL);
    pthread_create(&threads[1], NULL, enter, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
