// A bounded queue: half of the threads produce and the others consume, so it takes two or more.
// Usage: queue THREADS ITEMS
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64,
    CAPACITY = 64
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_room = PTHREAD_COND_INITIALIZER;
static pthread_cond_t has_item = PTHREAD_COND_INITIALIZER;
static long slots[CAPACITY], added, removed, items;
static unsigned long sums[MAX_THREADS];
static int thread_count;

static void put(long item)
{
    pthread_mutex_lock(&lock);
    while (added - removed == CAPACITY)
        pthread_cond_wait(&has_room, &lock);
    slots[added++ % CAPACITY] = item;
    pthread_cond_signal(&has_item);
    pthread_mutex_unlock(&lock);
}

static long take(void)
{
    pthread_mutex_lock(&lock);
    while (added == removed)
        pthread_cond_wait(&has_item, &lock);
    long item = slots[removed++ % CAPACITY];
    pthread_cond_signal(&has_room);
    pthread_mutex_unlock(&lock);
    return item;
}

static void *work(void *argument)
{
    int id = (intptr_t)argument, producers = thread_count / 2;
    if (id < producers) {
        for (long i = id; i < items; i += producers)
            put(i);
        return NULL;
    }
    unsigned long sum = 0;
    for (long i = id - producers; i < items; i += thread_count - producers) {
        unsigned long item = take();
        sum += item * item;
    }
    sums[id] = sum;
    return NULL;
}

int main(int argc, char **argv)
{
    assert(argc == 3);
    thread_count = atoi(argv[1]);
    items = atol(argv[2]);
    assert(thread_count >= 2 && thread_count <= MAX_THREADS);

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
