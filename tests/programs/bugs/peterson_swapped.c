// Peterson's lock with its two stores swapped: giving way before asking lets both threads in.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    THREADS = 2
};

static atomic_bool wants[THREADS];
static atomic_int turn;
static int occupants;

static void *enter(void *id)
{
    int self = (intptr_t)id, other = 1 - self;
#ifdef FIXED
    atomic_store(&wants[self], true);
    atomic_store(&turn, other);
#else
    atomic_store(&turn, other);
    atomic_store(&wants[self], true);
#endif
    while (atomic_load(&wants[other]) && atomic_load(&turn) == other)
        sched_yield();
    occupants++; // deliberate race, unless FIXED
    assert(occupants == 1);
    occupants--;
    atomic_store(&wants[self], false);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, enter, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
