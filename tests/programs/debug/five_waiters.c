// Deadlocks with five threads waiting for a mutex whose holder joins one of them.
#include <pthread.h>

static pthread_mutex_t mutex;

static void *work(void *number)
{
    pthread_mutex_lock(&mutex); // locks
    return number;
}

int main(void)
{
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    for (long i = 1; i <= 5; i++)
        pthread_create(&thread, 0, work, (void *)i);
    pthread_join(thread, 0); // joins
}
