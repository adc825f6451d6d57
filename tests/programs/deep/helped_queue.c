// A queue with a fast path and a slow one. A thread that keeps losing the race for the last link
// announces its node, and every thread appends an announced node before its own.
// The bug: a helper checks that the node still waits before it finds the end, and not after.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#define THREADS 3
#define EACH 3
#define NODES (1 + THREADS * EACH) // node 0 is the head
#define FAST_TRIES 4

static atomic_int next[NODES], is_linked[NODES], tail, announced;

// The end of the list, once the tail has caught up with it.
static int find_end(void)
{
    for (;;) {
        int last = tail, after = next[last];
        if (!after)
            return last;
        is_linked[after] = 1;
        atomic_compare_exchange_strong(&tail, &last, after);
    }
}

static int try_to_link(int last, int node)
{
    int none = 0;
    return atomic_compare_exchange_strong(&next[last], &none, node);
}

static void help(int node)
{
    for (;;) {
#ifdef FIXED
        int last = find_end();
        if (is_linked[node])
            return;
#else
        if (is_linked[node])
            return;
        int last = find_end();
#endif
        assert(last != node);
        if (try_to_link(last, node))
            find_end();
    }
}

static void enqueue(int node)
{
    int waiting = announced;
    if (waiting)
        help(waiting);
    for (int tries = 0; tries < FAST_TRIES; tries++)
        if (try_to_link(find_end(), node))
            return;
    announced = node;
    help(node);
}

static void *work(void *first)
{
    for (int i = 0; i < EACH; i++)
        enqueue((long)first + i);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)(1 + i * EACH));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    int length = 0;
    for (int node = next[0]; node && length < NODES; node = next[node])
        length++;
    assert(length == NODES - 1);
}
