// What each kind of lock and wait returns: when free, when held, when misused, and at a deadline.
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>

#define SHOW(call) printf("%s = %d\n", #call, call)

static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, recursive, checked;
static pthread_rwlock_t read_held = PTHREAD_RWLOCK_INITIALIZER, write_held;
static pthread_spinlock_t spinlock;

static const struct timespec *soon(clockid_t clock)
{
    static _Thread_local struct timespec deadline;
    clock_gettime(clock, &deadline);
    deadline.tv_nsec += 200000;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    return &deadline;
}

static int error_of(int result)
{
    return result == -1 ? errno : result;
}

static void init_mutex(pthread_mutex_t *mutex, int type)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

static void *while_main_holds_them(void *unused)
{
    SHOW(pthread_mutex_trylock(&plain));
    SHOW(pthread_mutex_timedlock(&plain, soon(CLOCK_REALTIME)));
    SHOW(pthread_mutex_trylock(&recursive));
    SHOW(pthread_mutex_unlock(&checked));
    SHOW(pthread_spin_trylock(&spinlock));
    SHOW(pthread_rwlock_tryrdlock(&read_held));
    SHOW(pthread_rwlock_unlock(&read_held));
    SHOW(pthread_rwlock_trywrlock(&read_held));
    SHOW(pthread_rwlock_timedwrlock(&read_held, soon(CLOCK_REALTIME)));
    SHOW(pthread_rwlock_tryrdlock(&write_held));
    SHOW(pthread_rwlock_timedrdlock(&write_held, soon(CLOCK_REALTIME)));
    return unused;
}

static void conditions(void)
{
    pthread_cond_t real = PTHREAD_COND_INITIALIZER, monotonic;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&monotonic, &attributes);
    SHOW(pthread_cond_signal(&real)); // wakes nobody, and is not remembered
    SHOW(pthread_mutex_lock(&checked));
    SHOW(pthread_cond_timedwait(&real, &checked, soon(CLOCK_REALTIME)));
    SHOW(pthread_cond_timedwait(&monotonic, &checked, soon(CLOCK_MONOTONIC)));
    SHOW(pthread_cond_timedwait(&real, &checked, &(struct timespec){.tv_nsec = -1}));
    SHOW(pthread_mutex_unlock(&checked));
    SHOW(pthread_cond_destroy(&monotonic));
}

static void semaphores(void)
{
    sem_t semaphore;
    int value;
    SHOW(sem_init(&semaphore, 0, 2));
    SHOW(sem_wait(&semaphore));
    SHOW(sem_trywait(&semaphore));
    SHOW(error_of(sem_trywait(&semaphore)));
    SHOW(error_of(sem_timedwait(&semaphore, soon(CLOCK_REALTIME))));
    SHOW(sem_post(&semaphore));
    SHOW(sem_getvalue(&semaphore, &value));
    SHOW(value);
    SHOW(sem_destroy(&semaphore));
}

int main(void)
{
    init_mutex(&recursive, PTHREAD_MUTEX_RECURSIVE);
    init_mutex(&checked, PTHREAD_MUTEX_ERRORCHECK);
    pthread_rwlock_init(&write_held, NULL);
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    SHOW(pthread_mutex_trylock(&plain));
    SHOW(pthread_mutex_trylock(&plain));
    SHOW(pthread_mutex_lock(&recursive));
    SHOW(pthread_mutex_trylock(&recursive));
    SHOW(pthread_mutex_unlock(&recursive));
    SHOW(pthread_mutex_lock(&checked));
    SHOW(pthread_mutex_lock(&checked));
    SHOW(pthread_spin_lock(&spinlock));
    SHOW(pthread_rwlock_rdlock(&read_held));
    SHOW(pthread_rwlock_wrlock(&write_held));

    pthread_t other;
    pthread_create(&other, NULL, while_main_holds_them, NULL);
    pthread_join(other, NULL);

    SHOW(pthread_mutex_unlock(&plain));
    SHOW(pthread_mutex_unlock(&recursive));
    SHOW(pthread_mutex_unlock(&recursive));
    SHOW(pthread_mutex_unlock(&checked));
    SHOW(pthread_mutex_unlock(&checked));
    SHOW(pthread_spin_unlock(&spinlock));
    SHOW(pthread_rwlock_unlock(&read_held));
    SHOW(pthread_rwlock_unlock(&write_held));
    SHOW(pthread_mutex_destroy(&plain));
    conditions();
    semaphores();
    return 0;
}
