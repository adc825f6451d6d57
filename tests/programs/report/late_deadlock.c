// Takes 16 locks, goes through ROUNDS rounds of another, and only then deadlocks.
#include <pthread.h>

#ifndef ROUNDS
#define ROUNDS 40000
#endif

static pthread_mutex_t shelves[15], till, busy;
static pthread_barrier_t both;

static void keep_busy(void)
{
    pthread_barrier_wait(&both);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&busy);
        pthread_mutex_unlock(&busy);
    }
    pthread_barrier_wait(&both);
}

static void *clerk(void *unused)
{
    pthread_mutex_lock(&till); // takes the till
    keep_busy();
    pthread_mutex_lock(&shelves[0]);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&both, 0, 2);
    for (int i = 0; i < 15; i++)
        pthread_mutex_lock(&shelves[i]); // takes a shelf
    pthread_create(&thread, 0, clerk, 0);
    keep_busy();
    pthread_mutex_lock(&till);
}
