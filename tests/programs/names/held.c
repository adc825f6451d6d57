// Deadlocks on a lock in the heap, which an ended thread took 40,000 events earlier.
#include <pthread.h>
#include <stdlib.h>

static struct pool {
    int size;
    pthread_mutex_t lock;
} *pool;
static pthread_mutex_t forks[2];
static pthread_rwlock_t table;

static void *leave_locked(void *unused)
{
    pthread_mutex_lock(&pool->lock); // pool
    return unused;
}

int main(void)
{
    pthread_t other;
    pool = calloc(1, sizeof *pool);
    pthread_rwlock_rdlock(&table); // table
    pthread_create(&other, NULL, leave_locked, NULL);
    pthread_join(other, NULL);
    for (int i = 0; i < 20000; i++) {
        pthread_mutex_lock(&forks[i & 1]);
        pthread_mutex_unlock(&forks[i & 1]);
    }
    pthread_mutex_lock(&forks[1]);   // fork
    pthread_mutex_lock(&pool->lock); // wait
}
