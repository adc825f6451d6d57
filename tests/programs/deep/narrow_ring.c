// A ring with one producer and two consumers, who claim an item by moving the head past it.
// The bug: positions have three bits, so a consumer that is held up for eight items claims an old
// one.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#define SLOTS 2
#define ITEMS 10
#ifdef FIXED
#define POSITIONS (1u << 31)
#else
#define POSITIONS 8
#endif

static atomic_uint head, tail;
static atomic_int slots[SLOTS], times_taken[ITEMS + 1];

static int try_to_put(int item)
{
    unsigned end = tail;
    if ((end - head) % POSITIONS == SLOTS)
        return 0;
    slots[end % SLOTS] = item;
    tail = (end + 1) % POSITIONS;
    return 1;
}

static int try_to_take(void)
{
    unsigned start = head;
    if (start == tail)
        return 0;
    int item = slots[start % SLOTS];
    return atomic_compare_exchange_strong(&head, &start, (start + 1) % POSITIONS) ? item : 0;
}

// It drops what does not fit.
static void *produce(void *unused)
{
    for (int item = 1; item <= ITEMS; item++)
        try_to_put(item);
    return unused;
}

static void *consume(void *tries)
{
    for (long i = 0; i < (long)tries; i++) {
        int item = try_to_take();
        assert(!item || times_taken[item]++ == 0);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[3];
    pthread_create(&threads[0], NULL, produce, NULL);
    pthread_create(&threads[1], NULL, consume, (void *)8);
    pthread_create(&threads[2], NULL, consume, (void *)1);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}
