// The wrong lock: both threads lock before they change the stock, but not the same mutex.
#include <assert.h>
#include <pthread.h>

static struct shelf {
    pthread_mutex_t lock;
    int stock;
} front = {PTHREAD_MUTEX_INITIALIZER, 5}, back = {PTHREAD_MUTEX_INITIALIZER, 5};

static void *sell(void *unused)
{
    pthread_mutex_lock(&front.lock);
    front.stock--;
    pthread_mutex_unlock(&front.lock);
    return unused;
}

static void *refill(void *unused)
{
    pthread_mutex_lock(&back.lock);
    back.stock -= 3;
    pthread_mutex_unlock(&back.lock);
#ifdef FIXED
    pthread_mutex_t *lock = &front.lock;
#else
    pthread_mutex_t *lock = &back.lock;
#endif
    pthread_mutex_lock(lock);
    front.stock += 3; // deliberate race, unless FIXED
    pthread_mutex_unlock(lock);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, sell, NULL);
    pthread_create(&threads[1], NULL, refill, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(front.stock + back.stock == 9);
    return 0;
}
