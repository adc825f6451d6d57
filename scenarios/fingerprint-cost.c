// Four threads that make about as many events as the argument says: each takes a lock of its own
// and lets it go, again and again.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define THREADS 4

static long rounds;

static void *work(void *argument)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (long round = 0; round < rounds; round++) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    return argument;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];
    rounds = (count > 1 ? atol(arguments[1]) : 100) / (2 * THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%ld lock operations\n", rounds * THREADS);
    return 0;
}
