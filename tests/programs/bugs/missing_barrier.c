// One barrier a round where two are needed: a fast thread overwrites what a slow one has to read.
#include <assert.h>
#include <pthread.h>
#include <stdint.h>

enum {
    THREADS = 2,
    ROUNDS = 2
};

static pthread_barrier_t barrier;
static int posted[THREADS];

static void *exchange(void *argument)
{
    int id = (intptr_t)argument;
    for (int round = 1; round <= ROUNDS; round++) {
        posted[id] = round; // deliberate race, unless FIXED
        pthread_barrier_wait(&barrier);
        assert(posted[(id + 1) % THREADS] == round);
#ifdef FIXED
        pthread_barrier_wait(&barrier);
#endif
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, exchange, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
