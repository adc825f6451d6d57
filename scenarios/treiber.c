// Threads borrow nodes from a lock-free Treiber stack and return them; none may be lost or shared.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

enum {
    THREADS = 4,
    ROUNDS = 200,
    NODES = 6,
    NONE = 0
};

static struct node {
    _Atomic uint32_t next; // atomic, because a pop that is about to fail may still read it
    int uses;              // belongs to whoever popped the node
} nodes[1 + NODES];

// The low half is the top node. The high half counts changes, so that a compare-and-swap fails
// even if the same node has left and come back: the ABA problem.
static _Atomic uint64_t top;

static uint64_t successor(uint64_t old, uint32_t node)
{
    return ((old >> 32) + 1) << 32 | node;
}

static void push(uint32_t node)
{
    uint64_t old = atomic_load(&top);
    do
        atomic_store(&nodes[node].next, (uint32_t)old);
    while (!atomic_compare_exchange_weak(&top, &old, successor(old, node)));
}

static uint32_t pop(void)
{
    uint64_t old = atomic_load(&top);
    while ((uint32_t)old != NONE) {
        uint32_t next = atomic_load(&nodes[(uint32_t)old].next);
        if (atomic_compare_exchange_weak(&top, &old, successor(old, next)))
            break;
    }
    return (uint32_t)old;
}

static void *borrow(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        uint32_t node;
        while ((node = pop()) == NONE)
            sched_yield();
        nodes[node].uses++;
        push(node);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (uint32_t node = 1; node <= NODES; node++)
        push(node);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, borrow, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    int found = 0, uses = 0;
    for (uint32_t node = pop(); node != NONE; node = pop()) {
        found++;
        assert(found <= NODES);
        uses += nodes[node].uses;
    }
    printf("%d nodes, used %d times\n", found, uses);
    return 0;
}
