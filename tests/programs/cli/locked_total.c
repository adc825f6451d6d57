// Two threads add to a total under a lock.
#include <pthread.h>
#include <stdio.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;
static void *add(void *unused)
{ // a remark that only the source has
    for (int i = 0; i < 50; i++) {
        pthread_mutex_lock(&lock);
        total += 123457;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}
int main(void)
{
    pthread_t other;
    pthread_create(&other, 0, add, 0);
    add(0);
    pthread_join(other, 0);
    printf("total %ld\n", total);
}
