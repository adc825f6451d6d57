// A lost wake-up: the signal falls between the waiter's test and its wait, which never ends.
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool ready;

static void *wait_until_ready(void *unused)
{
    pthread_mutex_lock(&lock);
    while (!atomic_load(&ready))
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

static void *make_ready(void *unused)
{
#ifdef FIXED
    pthread_mutex_lock(&lock);
    atomic_store(&ready, true);
    pthread_mutex_unlock(&lock);
#else
    atomic_store(&ready, true);
#endif
    pthread_cond_signal(&changed);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, wait_until_ready, NULL);
    pthread_create(&threads[1], NULL, make_ready, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
