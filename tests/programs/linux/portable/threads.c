// Four threads add to one total under a mutex, and a fifth is cancelled, which needs libgcc_s.
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;

static void *add(void *first)
{
    for (long i = (long)first; i < 4000; i += 4) {
        pthread_mutex_lock(&lock);
        total += lround(sqrt(i));
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(void)
{
    pthread_t threads[5];
    for (long i = 0; i < 5; i++)
        pthread_create(&threads[i], NULL, i < 4 ? add : idle, (void *)i);
    pthread_cancel(threads[4]);
    void *result = NULL;
    for (int i = 0; i < 5; i++)
        pthread_join(threads[i], &result);
    printf("total %ld, %s\n", total, result == PTHREAD_CANCELED ? "cancelled" : "not cancelled");
}
