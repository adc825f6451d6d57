// A forgotten unlock: the path for a busy device returns with the lock held, which deadlocks.
#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool busy;

static bool claim_device(void)
{
    pthread_mutex_lock(&lock);
    if (busy) {
#ifdef FIXED
        pthread_mutex_unlock(&lock);
#endif
        return false;
    }
    busy = true;
    pthread_mutex_unlock(&lock);
    return true;
}

static void *use_device(void *unused)
{
    if (claim_device()) {
        pthread_mutex_lock(&lock);
        busy = false;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, use_device, NULL);
    pthread_create(&threads[1], NULL, use_device, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
