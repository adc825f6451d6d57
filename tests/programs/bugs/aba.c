// ABA: while one pop is paused, its node leaves the stack and comes back with another successor.
// The stale compare-and-swap then succeeds, and puts a node that is in use on top.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    NODES = 3,
    INDEX = 0xff
};
#ifdef FIXED
enum {
    VERSION_STEP = INDEX + 1
};
#else
enum {
    VERSION_STEP = 0
};
#endif

static atomic_int top = 1; // a version above the bits of INDEX
static atomic_int next[1 + NODES] = {0, 2, 3, 0};
static atomic_int owners[1 + NODES];

static bool replace_top(int *old, int node)
{
    return atomic_compare_exchange_strong(&top, old, (*old & ~INDEX) + VERSION_STEP + node);
}

static int pop(void)
{
    int old = atomic_load(&top);
    while (!replace_top(&old, atomic_load(&next[old & INDEX])))
        continue;
    atomic_fetch_add(&owners[old & INDEX], 1);
    return old & INDEX;
}

static void push(int node)
{
    atomic_fetch_sub(&owners[node], 1);
    int old = atomic_load(&top);
    do
        atomic_store(&next[node], old & INDEX);
    while (!replace_top(&old, node));
}

static void *take_one(void *unused)
{
    pop();
    return unused;
}

static void *keep_second(void *unused)
{
    int first = pop();
    pop();
    push(first);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, take_one, NULL);
    pthread_create(&threads[1], NULL, keep_second, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(atomic_load(&owners[atomic_load(&top) & INDEX]) == 0);
    return 0;
}
