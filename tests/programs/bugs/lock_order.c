// Lock order: two threads take the same two locks in opposite orders, and can deadlock.
#include <pthread.h>

static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t data_lock = PTHREAD_MUTEX_INITIALIZER;
static int records;

static void *insert(void *unused)
{
    pthread_mutex_lock(&index_lock);
    pthread_mutex_lock(&data_lock);
    records++;
    pthread_mutex_unlock(&data_lock);
    pthread_mutex_unlock(&index_lock);
    return unused;
}

static void *erase(void *unused)
{
#ifdef FIXED
    pthread_mutex_lock(&index_lock);
    pthread_mutex_lock(&data_lock);
#else
    pthread_mutex_lock(&data_lock);
    pthread_mutex_lock(&index_lock);
#endif
    records--;
    pthread_mutex_unlock(&data_lock);
    pthread_mutex_unlock(&index_lock);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, insert, NULL);
    pthread_create(&threads[1], NULL, erase, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
