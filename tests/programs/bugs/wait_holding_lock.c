// Waiting with a lock held: a consumer that comes first keeps out the producer that it waits for.
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t filled;
static int slot;

static void *produce(void *unused)
{
    pthread_mutex_lock(&lock);
    slot = 7;
    pthread_mutex_unlock(&lock);
    sem_post(&filled);
    return unused;
}

static void *consume(void *unused)
{
#ifdef FIXED
    sem_wait(&filled);
    pthread_mutex_lock(&lock);
#else
    pthread_mutex_lock(&lock);
    sem_wait(&filled);
#endif
    assert(slot == 7);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    sem_init(&filled, 0, 0);
    pthread_create(&threads[0], NULL, produce, NULL);
    pthread_create(&threads[1], NULL, consume, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
