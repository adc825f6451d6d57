// A read-shared table: threads look keys up in a hash table that nobody changes any more.
// Usage: table THREADS LOOKUPS
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64,
    SLOTS = 1 << 15,
    KEYS = SLOTS / 2,
    EMPTY = 0
};

static struct slot {
    uint32_t key, value;
} table[SLOTS];
static unsigned long sums[MAX_THREADS];
static long lookups;
static int thread_count;

static uint32_t hash(uint64_t n)
{
    n *= 0x9e3779b97f4a7c15u;
    return (n ^ n >> 31) * 0x9e3779b97f4a7c15u >> 32;
}

// The key's slot, or the empty one where it would go.
static struct slot *find(uint32_t key)
{
    uint32_t i = hash(key) % SLOTS;
    while (table[i].key != key && table[i].key != EMPTY)
        i = (i + 1) % SLOTS;
    return &table[i];
}

static void *work(void *id)
{
    unsigned long sum = 0;
    for (long i = (intptr_t)id; i < lookups; i += thread_count)
        sum += find(1 + hash(i) % (2 * KEYS))->value; // half of the keys are absent
    sums[(intptr_t)id] = sum;
    return NULL;
}

int main(int argc, char **argv)
{
    assert(argc == 3);
    thread_count = atoi(argv[1]);
    lookups = atol(argv[2]);
    assert(thread_count >= 1 && thread_count <= MAX_THREADS);
    for (uint32_t key = 1; key <= KEYS; key++)
        *find(key) = (struct slot){key, key * key};

    pthread_t threads[MAX_THREADS];
    for (intptr_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    unsigned long checksum = 0;
    for (int i = 0; i < thread_count; i++)
        checksum += sums[i];
    printf("%lu\n", checksum);
    return 0;
}
