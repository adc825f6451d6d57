// Producers and consumers share a bounded queue, guarded by a mutex and two condition variables.
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

enum {
    PRODUCERS = 2,
    CONSUMERS = 2,
    ITEMS_EACH = 150,
    CAPACITY = 4
};

struct item {
    int producer; // negative: there is no more work
    int number;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_room = PTHREAD_COND_INITIALIZER;
static pthread_cond_t has_item = PTHREAD_COND_INITIALIZER;
static struct item slots[CAPACITY];
static int added, removed;

static void put(struct item item)
{
    pthread_mutex_lock(&lock);
    while (added - removed == CAPACITY)
        pthread_cond_wait(&has_room, &lock);
    slots[added++ % CAPACITY] = item;
    pthread_cond_signal(&has_item);
    pthread_mutex_unlock(&lock);
}

static struct item take(void)
{
    pthread_mutex_lock(&lock);
    while (added == removed)
        pthread_cond_wait(&has_item, &lock);
    struct item item = slots[removed++ % CAPACITY];
    pthread_cond_signal(&has_room);
    pthread_mutex_unlock(&lock);
    return item;
}

static void *produce(void *id)
{
    for (int number = 1; number <= ITEMS_EACH; number++)
        put((struct item){(intptr_t)id, number});
    return NULL;
}

static void *consume(void *result)
{
    long *sum = result;
    int latest[PRODUCERS] = {0};
    for (struct item item = take(); item.producer >= 0; item = take()) {
        assert(item.number > latest[item.producer]); // first in, first out
        latest[item.producer] = item.number;
        *sum += item.number;
    }
    return NULL;
}

int main(void)
{
    pthread_t producers[PRODUCERS], consumers[CONSUMERS];
    long sums[CONSUMERS] = {0}, total = 0;
    for (int i = 0; i < CONSUMERS; i++)
        pthread_create(&consumers[i], NULL, consume, &sums[i]);
    for (intptr_t i = 0; i < PRODUCERS; i++)
        pthread_create(&producers[i], NULL, produce, (void *)i);

    for (int i = 0; i < PRODUCERS; i++)
        pthread_join(producers[i], NULL);
    for (int i = 0; i < CONSUMERS; i++)
        put((struct item){-1, 0});
    for (int i = 0; i < CONSUMERS; i++) {
        pthread_join(consumers[i], NULL);
        total += sums[i];
    }
    printf("%d items, summing to %ld\n", removed - CONSUMERS, total);
    return 0;
}
