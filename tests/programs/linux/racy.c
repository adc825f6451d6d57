// Four threads add to one counter with no lock, a deliberate race, and it says how much was lost.
#include <pthread.h>
#include <stdio.h>

enum {
    THREADS = 4,
    EACH = 200000
};

static volatile long counter;
static pthread_barrier_t start;

static void *add(void *unused)
{
    pthread_barrier_wait(&start);
    for (int i = 0; i < EACH; i++)
        counter++;
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, add, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("lost %ld\n", THREADS * EACH - counter);
}
