// Threads that come and go: each is detached, counts once, and says that it is done.
// Usage: thread_churn THREADS
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

static sem_t done;
static long count;

static void *work(void *unused)
{
    count++;
    sem_post(&done);
    return unused;
}

int main(int argc, char **argv)
{
    assert(argc == 2);
    long threads = atol(argv[1]);
    sem_init(&done, 0, 0);
    for (long made = 0; made < threads; made++) {
        pthread_t thread;
        while (pthread_create(&thread, NULL, work, NULL))
            sched_yield();
        pthread_detach(thread);
        sem_wait(&done);
    }
    assert(count == threads);
}
