// Computation with rare locks: threads claim batches of numbers and count their Collatz steps.
// Usage: compute THREADS NUMBERS
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64,
    BATCH = 2000
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long numbers, claimed, total_steps;
static int thread_count;

static long collatz_steps(uint64_t n)
{
    long steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

static void *work(void *unused)
{
    long steps = 0;
    for (;;) {
        pthread_mutex_lock(&lock);
        total_steps += steps;
        long first = claimed;
        claimed += BATCH;
        pthread_mutex_unlock(&lock);
        if (first >= numbers)
            return unused;
        steps = 0;
        for (long n = first; n < first + BATCH && n < numbers; n++)
            steps += collatz_steps(n + 1);
    }
}

int main(int argc, char **argv)
{
    assert(argc == 3);
    thread_count = atoi(argv[1]);
    numbers = atol(argv[2]);
    assert(thread_count >= 1 && thread_count <= MAX_THREADS);

    pthread_t threads[MAX_THREADS];
    for (intptr_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", total_steps);
    return 0;
}
