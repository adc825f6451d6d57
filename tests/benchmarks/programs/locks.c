// Contended locks: threads add samples to a histogram of a few bins, each with its own mutex.
// Usage: locks THREADS SAMPLES
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64,
    BINS = 4
};

static struct bin {
    pthread_mutex_t lock;
    uint64_t count, sum;
} bins[BINS];
static long samples;
static int thread_count;

static uint64_t sample(uint64_t i)
{
    i *= 0x9e3779b97f4a7c15u;
    return (i ^ i >> 31) * 0x9e3779b97f4a7c15u >> 40;
}

static void *work(void *id)
{
    for (long i = (intptr_t)id; i < samples; i += thread_count) {
        uint64_t value = sample(i);
        struct bin *bin = &bins[value % BINS];
        pthread_mutex_lock(&bin->lock);
        bin->count++;
        bin->sum += value;
        pthread_mutex_unlock(&bin->lock);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    assert(argc == 3);
    thread_count = atoi(argv[1]);
    samples = atol(argv[2]);
    assert(thread_count >= 1 && thread_count <= MAX_THREADS);
    for (int i = 0; i < BINS; i++)
        pthread_mutex_init(&bins[i].lock, NULL);

    pthread_t threads[MAX_THREADS];
    for (intptr_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    unsigned long checksum = 0;
    for (int i = 0; i < BINS; i++)
        checksum = checksum * 31 + bins[i].count + bins[i].sum;
    printf("%lu\n", checksum);
    return 0;
}
