// A lock-free stack: in each round a thread pops a node, updates it and pushes it back.
// Usage: stack THREADS ROUNDS
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64,
    NODES = 2 * MAX_THREADS
};

static struct node {
    _Atomic uint32_t next;
    unsigned long sum;
} nodes[1 + NODES];
static _Atomic uint64_t top; // a count of changes, against ABA, above the top node's index
static long rounds;
static int thread_count;

static uint64_t successor(uint64_t old, uint32_t node)
{
    return ((old >> 32) + 1) << 32 | node;
}

static void push(uint32_t node)
{
    uint64_t old = atomic_load(&top);
    do
        atomic_store_explicit(&nodes[node].next, (uint32_t)old, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&top, &old, successor(old, node)));
}

// There are more nodes than threads, so the stack is never empty.
static uint32_t pop(void)
{
    uint64_t old = atomic_load(&top);
    uint32_t next;
    do
        next = atomic_load_explicit(&nodes[(uint32_t)old].next, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&top, &old, successor(old, next)));
    return (uint32_t)old;
}

static void *work(void *id)
{
    for (long i = (intptr_t)id; i < rounds; i += thread_count) {
        uint32_t node = pop();
        nodes[node].sum += i;
        push(node);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    assert(argc == 3);
    thread_count = atoi(argv[1]);
    rounds = atol(argv[2]);
    assert(thread_count >= 1 && thread_count <= MAX_THREADS);
    for (uint32_t node = 1; node <= NODES; node++)
        push(node);

    pthread_t threads[MAX_THREADS];
    for (intptr_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    unsigned long checksum = 0;
    for (int i = 0; i < NODES; i++)
        checksum += nodes[pop()].sum;
    printf("%lu\n", checksum);
    return 0;
}
