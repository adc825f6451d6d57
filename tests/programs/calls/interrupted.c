// Handlers start at all kinds of calls, some of them just after an access that needed no kernel.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

static sem_t handled, own;

static void on_signal(int number)
{
    sem_post(&handled);
}

static void *keep_calling(void *unused)
{
    for (;;) {
        sem_post(&own);
        sem_wait(&own);
    }
    return unused;
}

int main(void)
{
    pthread_t other;
    sem_init(&handled, 0, 0);
    sem_init(&own, 0, 0);
    signal(SIGUSR1, on_signal);
    pthread_create(&other, NULL, keep_calling, NULL);
    for (int round = 0; round < 40; round++) {
        pthread_kill(other, SIGUSR1);
        sem_wait(&handled);
    }
    pthread_cancel(other); // which also makes each wait ask the kernel whether it is cancelled
    pthread_join(other, NULL);
}
