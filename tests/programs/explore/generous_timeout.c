// Fails only if a wait of a second or more expires although the other thread is ready to signal.
#include <assert.h>
#include <pthread.h>
#include <time.h>

int go;
pthread_mutex_t lock;
pthread_cond_t changed;

void *waiter(void *unused)
{
    struct timespec deadline = {time(NULL) + 2};
    pthread_mutex_lock(&lock);
    while (!go)
        assert(!pthread_cond_timedwait(&changed, &lock, &deadline));
    pthread_mutex_unlock(&lock);
    return unused;
}

void *signaller(void *unused)
{
    pthread_mutex_lock(&lock);
    go = 1;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    pthread_t a, b;
    pthread_create(&a, NULL, waiter, NULL);
    pthread_create(&b, NULL, signaller, NULL);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
}
