// Checks what each kind of lock and wait returns, for <pthread.h> and <threads.h>.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <threads.h>

static struct timespec soon(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    time.tv_nsec += 1000000;
    time.tv_sec += time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return time;
}

static int has_passed(clockid_t clock, struct timespec deadline)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec != deadline.tv_sec ? now.tv_sec > deadline.tv_sec
                                         : now.tv_nsec >= deadline.tv_nsec;
}

static int try_lock(void *mutex)
{
    return pthread_mutex_trylock(mutex);
}

static int unlock(void *mutex)
{
    return pthread_mutex_unlock(mutex);
}

static int elsewhere(thrd_start_t function, void *argument)
{
    thrd_t thread;
    int result;
    assert(thrd_create(&thread, function, argument) == thrd_success);
    assert(thrd_join(thread, &result) == thrd_success);
    return result;
}

static void check_mutexes(void)
{
    static pthread_mutex_t normal = PTHREAD_MUTEX_INITIALIZER, checking;
    static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    struct timespec deadline = soon(CLOCK_REALTIME);
    assert(pthread_mutex_lock(&normal) == 0 && pthread_mutex_trylock(&normal) == EBUSY);
    assert(pthread_mutex_timedlock(&normal, &deadline) == ETIMEDOUT);
    assert(has_passed(CLOCK_REALTIME, deadline));
    assert(pthread_mutex_timedlock(&normal, &(struct timespec){0, -1}) == EINVAL);
    assert(pthread_mutex_destroy(&normal) == EBUSY);
    assert(elsewhere(unlock, &normal) == 0 && pthread_mutex_trylock(&normal) == 0);

    assert(pthread_mutex_lock(&recursive) == 0 && pthread_mutex_lock(&recursive) == 0);
    assert(pthread_mutex_trylock(&recursive) == 0 && elsewhere(unlock, &recursive) == EPERM);
    for (int level = 3; level > 0; level--)
        assert(elsewhere(try_lock, &recursive) == EBUSY && pthread_mutex_unlock(&recursive) == 0);
    assert(elsewhere(try_lock, &recursive) == 0);

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    assert(pthread_mutexattr_settype(&attributes, 99) == EINVAL);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&checking, &attributes);
    assert(pthread_mutex_unlock(&checking) == EPERM && pthread_mutex_lock(&checking) == 0);
    assert(pthread_mutex_lock(&checking) == EDEADLK && pthread_mutex_trylock(&checking) == EBUSY);
}

static void check_other_locks(void)
{
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    assert(pthread_rwlock_rdlock(&lock) == 0 && pthread_rwlock_tryrdlock(&lock) == 0);
    assert(pthread_rwlock_trywrlock(&lock) == EBUSY);
    assert(pthread_rwlock_unlock(&lock) == 0 && pthread_rwlock_unlock(&lock) == 0);
    assert(pthread_rwlock_wrlock(&lock) == 0 && pthread_rwlock_tryrdlock(&lock) == EBUSY);
    assert(pthread_rwlock_wrlock(&lock) == EDEADLK && pthread_rwlock_rdlock(&lock) == EDEADLK);

    static pthread_spinlock_t spinlock;
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    assert(pthread_spin_lock(&spinlock) == 0 && pthread_spin_trylock(&spinlock) == EBUSY);
    assert(pthread_spin_unlock(&spinlock) == 0 && pthread_spin_trylock(&spinlock) == 0);
}

static void check_waits(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&condition, &attributes);
    struct timespec deadline = soon(CLOCK_MONOTONIC);
    pthread_mutex_lock(&mutex);
    assert(pthread_cond_timedwait(&condition, &mutex, &deadline) == ETIMEDOUT);
    assert(has_passed(CLOCK_MONOTONIC, deadline) && elsewhere(try_lock, &mutex) == EBUSY);

    sem_t semaphore;
    int count;
    sem_init(&semaphore, 0, 1);
    assert(sem_post(&semaphore) == 0 && sem_getvalue(&semaphore, &count) == 0 && count == 2);
    assert(sem_wait(&semaphore) == 0 && sem_trywait(&semaphore) == 0);
    assert(sem_trywait(&semaphore) == -1 && errno == EAGAIN);
    deadline = soon(CLOCK_REALTIME);
    assert(sem_timedwait(&semaphore, &deadline) == -1 && errno == ETIMEDOUT);

    deadline = soon(CLOCK_REALTIME);
    assert(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL) == 0);
    assert(has_passed(CLOCK_REALTIME, deadline));
}

static mtx_t c11_mutex;
static cnd_t c11_condition;
static int is_ready;

static int announce(void *unused)
{
    mtx_lock(&c11_mutex);
    is_ready = !unused;
    cnd_signal(&c11_condition);
    mtx_unlock(&c11_mutex);
    thrd_exit(-5);
}

static void check_c11(void)
{
    thrd_t thread;
    int result;
    struct timespec deadline = soon(CLOCK_REALTIME);
    assert(mtx_init(&c11_mutex, mtx_timed) == thrd_success && !cnd_init(&c11_condition));
    assert(mtx_lock(&c11_mutex) == thrd_success && mtx_trylock(&c11_mutex) == thrd_busy);
    assert(cnd_timedwait(&c11_condition, &c11_mutex, &deadline) == thrd_timedout);
    thrd_create(&thread, announce, NULL);
    while (!is_ready)
        cnd_wait(&c11_condition, &c11_mutex);
    assert(thrd_join(thread, &result) == thrd_success && result == -5);
}

void tour_locks(void)
{
    check_mutexes();
    check_other_locks();
    check_waits();
    check_c11();
    printf("ok");
}
