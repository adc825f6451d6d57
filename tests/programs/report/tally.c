// Two unlocked increments, of which one can be lost. Only the output tells.
#include <pthread.h>
#include <stdio.h>

static struct {
    long hits, misses;
} tally;

static void *miss(void *unused)
{
    long seen = tally.misses; // reads
    tally.misses = seen + 1;  // writes
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, miss, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("misses: %ld\n", tally.misses);
}
