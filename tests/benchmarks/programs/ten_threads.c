// A correct program for timing a schedule search: 10 threads of 10 steps each, where a step is a
// shared load, a shared store or a lock operation.
#include <assert.h>
#include <pthread.h>
#include <stdint.h>

enum {
    THREADS = 10,
    ROUNDS = 2
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int total, last_to_add;

static void *work(void *id)
{
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&lock);
        total++;
        last_to_add = (intptr_t)id;
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert(total == THREADS * ROUNDS && last_to_add < THREADS);
    return 0;
}
