// The experiment: four threads share 50 lock operations, so exactly 100 lock events, with
// syscalls and context switches around them.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#define THREADS 4
#define OPERATIONS 50
#define ROUND 8 // operations between barriers, so that no thread can run far ahead

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t round_end;
static int counter;

static void *work(void *argument)
{
    long self = (long)argument;
    for (int operation = 0; operation < OPERATIONS; operation++) {
        if (operation % ROUND == 0)
            pthread_barrier_wait(&round_end);
        if (operation % THREADS != self)
            continue;
        pthread_mutex_lock(&lock);
        counter++;
        pthread_mutex_unlock(&lock);
        sched_yield();
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&round_end, NULL, THREADS);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert(counter == OPERATIONS);
    printf("%d lock operations\n", counter);
    return 0;
}
