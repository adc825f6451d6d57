// 300 threads, all alive at once, pass values round a ring between barriers.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

enum {
    THREADS = 300,
    ROUNDS = 3
};

static pthread_barrier_t barrier;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long ring[THREADS];
static int serial_threads;
static _Thread_local long carried;

static void meet(void)
{
    if (pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD) {
        pthread_mutex_lock(&lock);
        serial_threads++;
        pthread_mutex_unlock(&lock);
    }
}

static void *pass_on(void *argument)
{
    int id = (intptr_t)argument;
    carried = id;
    for (int round = 0; round < ROUNDS; round++) {
        ring[id] = carried;
        meet();
        carried = 3 * carried + ring[(id + 1) % THREADS];
        meet();
    }
    return (void *)carried;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, pass_on, (void *)i) != 0)
            return 1;
    unsigned long checksum = 0;
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        checksum = checksum * 31 + (uintptr_t)result;
    }
    printf("checksum %lu, %d serial threads\n", checksum, serial_threads);
    return pthread_barrier_destroy(&barrier);
}
