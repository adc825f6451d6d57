// Lock order, in a ring: four philosophers deadlock only if every one holds a left fork.
#include <pthread.h>
#include <stdint.h>

enum {
    THREADS = 4
};

static pthread_mutex_t forks[THREADS];

static void *dine(void *seat)
{
    int first = (intptr_t)seat, second = (first + 1) % THREADS;
#ifdef FIXED
    if (second < first) {
        second = first;
        first = 0;
    }
#endif
    pthread_mutex_lock(&forks[first]);
    pthread_mutex_lock(&forks[second]);
    pthread_mutex_unlock(&forks[second]);
    pthread_mutex_unlock(&forks[first]);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_mutex_init(&forks[i], NULL);
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, dine, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
