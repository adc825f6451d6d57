// A stack with elimination: a push and a pop that keep losing the race for the top meet in a slot.
// The bug: a push takes its offer back with a load and a store, between which a pop can take it.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#define NODES 8
#define TRIES 2 // before a thread turns to the slot

static atomic_int top, slot; // a node's number, or 0
static int below[NODES], times_popped[NODES];

static int is_taken_by_a_pop(int node)
{
    int none = 0;
    if (!atomic_compare_exchange_strong(&slot, &none, node))
        return 0;
#ifdef FIXED
    return !atomic_compare_exchange_strong(&slot, &node, 0);
#else
    if (slot != node)
        return 1;
    slot = 0;
    return 0;
#endif
}

static void push(int node)
{
    for (int tries = 1;; tries++) {
        int old = below[node] = top;
        if (atomic_compare_exchange_strong(&top, &old, node))
            return;
        if (tries >= TRIES && is_taken_by_a_pop(node))
            return;
    }
}

static int pop(void)
{
    for (int tries = 1;; tries++) {
        int node = top;
        if (!node || atomic_compare_exchange_strong(&top, &node, below[node]))
            return node;
        if (tries >= TRIES && (node = atomic_exchange(&slot, 0)))
            return node;
    }
}

static void *push_two(void *first)
{
    push((long)first);
    push((long)first + 1);
    return NULL;
}

static void *pop_two(void *unused)
{
    times_popped[pop()]++;
    times_popped[pop()]++;
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    push(1);
    pthread_create(&threads[0], NULL, push_two, (void *)2);
    pthread_create(&threads[1], NULL, push_two, (void *)4);
    pthread_create(&threads[2], NULL, pop_two, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (int node; (node = pop());)
        times_popped[node]++;
    for (int node = 1; node <= 5; node++)
        assert(times_popped[node] == 1);
}
