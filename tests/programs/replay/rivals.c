// Threads meet at locks in each way that could keep one from overtaking another.
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static pthread_mutex_t recursive, outer, inner;
static pthread_rwlock_t table;
static pthread_cond_t changed;
static atomic_bool is_over;
static int arrivals;

static void *spin(void *unused)
{
    while (!is_over)
        ;
    return unused;
}

static void *work(void *index)
{
    usleep(1000 * (long)index);
    pthread_mutex_lock(&recursive);
    pthread_mutex_lock(&recursive);
    pthread_mutex_unlock(&recursive);
    pthread_mutex_unlock(&recursive);

    (index ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&table);
    pthread_rwlock_unlock(&table);

    pthread_mutex_lock(&outer);
    pthread_mutex_lock(&inner);
    pthread_mutex_unlock(&inner);
    arrivals++;
    pthread_cond_broadcast(&changed);
    while (arrivals < 3)
        pthread_cond_wait(&changed, &outer);
    pthread_mutex_unlock(&outer);
    return NULL;
}

int main(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&recursive, &attributes);
    pthread_t spinner, workers[3];
    pthread_create(&spinner, NULL, spin, NULL);
    for (long i = 0; i < 3; i++)
        pthread_create(&workers[i], NULL, work, (void *)i);
    for (int i = 0; i < 3; i++)
        pthread_join(workers[i], NULL);
    is_over = 1;
    return pthread_join(spinner, NULL);
}
