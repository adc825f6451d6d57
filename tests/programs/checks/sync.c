// Misuses of locks, conditions and threads, and what only looks like one. See cases.h.
#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cases.h"

static void *unlock(void *lock)
{
    return (void *)(long)pthread_mutex_unlock(lock); // foreign_unlock: unlock
}

CASE(foreign_unlock)
{
    static pthread_mutex_t lock;
    pthread_mutex_lock(&lock); // foreign_unlock: lock
    if (bug)
        join(start(unlock, &lock));
    else
        unlock(&lock);
}

CASE(second_unlock)
{
    static pthread_spinlock_t lock;
    pthread_spin_lock(&lock);
    if (bug)
        pthread_spin_unlock(&lock);
    pthread_spin_unlock(&lock); // second_unlock: unlock
}

static pthread_rwlock_t table;

static void *stop_reading(void *unused)
{
    if (!bug)
        pthread_rwlock_rdlock(&table);
    pthread_rwlock_unlock(&table); // foreign_read_unlock: unlock
    return unused;
}

CASE(foreign_read_unlock)
{
    for (int depth = 0; depth < 12; depth++)
        pthread_rwlock_rdlock(&table); // foreign_read_unlock: read_lock
    join(start(stop_reading, NULL));
    for (int depth = 0; depth < 12; depth++)
        pthread_rwlock_unlock(&table);
}

CASE(idle_rwlock)
{
    if (!bug)
        pthread_rwlock_wrlock(&table);
    pthread_rwlock_unlock(&table); // idle_rwlock: unlock
}

static const struct timespec long_ago;

CASE(wait_without_mutex)
{
    static pthread_mutex_t lock;
    static pthread_cond_t changed;
    if (!bug)
        pthread_mutex_lock(&lock);
    pthread_cond_timedwait(&changed, &lock, &long_ago); // wait_without_mutex: wait_with
    pthread_mutex_unlock(&lock);
}

CASE(destroyed_mutex)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_destroy(&lock); // destroyed_mutex: destroy
    if (!bug)
        lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock); // destroyed_mutex: lock
    pthread_mutex_unlock(&lock);
}

CASE(destroyed_condition)
{
    static pthread_mutex_t lock;
    static pthread_cond_t changed;
    pthread_cond_destroy(&changed); // destroyed_condition: destroy
    if (!bug)
        pthread_cond_init(&changed, NULL);
    pthread_mutex_lock(&lock);
    pthread_cond_timedwait(&changed, &lock, &long_ago); // destroyed_condition: wait
    pthread_mutex_unlock(&lock);
}

struct shared {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int users;
    bool is_waiting, is_done;
};

static void *drop(void *argument)
{
    struct shared *shared = argument;
    pthread_mutex_lock(&shared->lock); // destroyed_while_held: lock
    bool is_last = !--shared->users;
    if (bug)
        pthread_mutex_destroy(&shared->lock); // destroyed_while_held: destroy
    pthread_mutex_unlock(&shared->lock);
    if (is_last) {
        pthread_mutex_destroy(&shared->lock);
        free(shared);
    }
    return NULL;
}

CASE(destroyed_while_held)
{
    struct shared *shared = calloc(1, sizeof *shared);
    shared->users = 2;
    pthread_t threads[] = {start(drop, shared), start(drop, shared)};
    join(threads[0]);
    join(threads[1]);
}

static void *await_done(void *argument)
{
    struct shared *shared = argument;
    pthread_mutex_lock(&shared->lock);
    shared->is_waiting = true;
    while (!shared->is_done)
        pthread_cond_wait(&shared->changed, &shared->lock); // *: await
    pthread_mutex_unlock(&shared->lock);
    return NULL;
}

// Returns with the lock held, once the thread waits.
static pthread_t start_waiter(struct shared *shared)
{
    pthread_t thread = start(await_done, shared);
    for (pthread_mutex_lock(&shared->lock); !shared->is_waiting;
         pthread_mutex_lock(&shared->lock)) {
        pthread_mutex_unlock(&shared->lock);
        usleep(1000);
    }
    return thread;
}

static void let_go(struct shared *shared)
{
    shared->is_done = true;
    pthread_cond_broadcast(&shared->changed);
}

CASE(destroyed_while_awaited)
{
    static struct shared shared;
    pthread_t thread = start_waiter(&shared);
    if (!bug)
        let_go(&shared);
    pthread_cond_destroy(&shared.changed); // destroyed_while_awaited: destroy
    pthread_mutex_unlock(&shared.lock);
    join(thread);
}

CASE(mutex_of_a_wait)
{
    static struct shared shared;
    pthread_t thread = start_waiter(&shared);
    if (!bug)
        let_go(&shared);
    pthread_mutex_unlock(&shared.lock);
    if (!bug)
        join(thread);
    pthread_mutex_destroy(&shared.lock); // mutex_of_a_wait: destroy
}

CASE(freed_while_awaited)
{
    struct shared *shared = calloc(1, sizeof *shared);
    pthread_t thread = start_waiter(shared);
    if (!bug)
        let_go(shared);
    pthread_mutex_unlock(&shared->lock);
    if (!bug)
        join(thread);
    free(shared); // freed_while_awaited: free
}

static void *initialise(void *lock)
{
    pthread_mutex_init(lock, NULL); // initialised_while_held: init
    return NULL;
}

CASE(initialised_while_held)
{
    static pthread_mutex_t lock;
    pthread_mutex_lock(&lock); // initialised_while_held: lock
    if (!bug)
        pthread_mutex_unlock(&lock);
    join(start(initialise, &lock));
}

static void *nothing(void *unused)
{
    return unused;
}

CASE(second_join)
{
    pthread_t thread = start(nothing, NULL);
    if (bug)
        pthread_join(thread, NULL); // second_join: join (earlier)
    pthread_join(thread, NULL);     // second_join: join
}

CASE(detached_join)
{
    pthread_t thread = start(nothing, NULL);
    if (bug)
        pthread_detach(thread); // detached_join: detach
    pthread_join(thread, NULL); // detached_join: join
}

// The rest have no bug.

static void *is_refused(void *lock)
{
    static pthread_cond_t changed;
    assert(pthread_mutex_unlock(lock) == EPERM && pthread_cond_wait(&changed, lock) == EPERM);
    return NULL;
}

CASE(mutexes_that_refuse)
{
    for (int type = PTHREAD_MUTEX_RECURSIVE; type <= PTHREAD_MUTEX_ERRORCHECK; type++) {
        pthread_mutex_t lock;
        pthread_mutexattr_t attributes;
        pthread_mutexattr_init(&attributes);
        pthread_mutexattr_settype(&attributes, type);
        pthread_mutex_init(&lock, &attributes);
        is_refused(&lock);
        pthread_mutex_lock(&lock);
        join(start(is_refused, &lock));
        pthread_mutex_unlock(&lock);
        pthread_mutex_destroy(&lock);
    }
    assert(pthread_join(pthread_self(), NULL) == EDEADLK);
}

static void *pass_barrier(void *barrier)
{
    if (pthread_barrier_wait(barrier)) {
        pthread_barrier_destroy(barrier);
        free(barrier);
    }
    return NULL;
}

CASE(barrier_freed_by_one_that_passed)
{
    pthread_barrier_t *barrier = malloc(sizeof *barrier);
    pthread_barrier_init(barrier, NULL, 2);
    pthread_t thread = start(pass_barrier, barrier);
    pass_barrier(barrier);
    join(thread);
}

static void *post(void *semaphore)
{
    sem_post(semaphore);
    return NULL;
}

CASE(semaphore_freed_after_its_wait)
{
    sem_t *semaphore = malloc(sizeof *semaphore);
    sem_init(semaphore, 0, 0);
    pthread_detach(start(post, semaphore));
    sem_wait(semaphore);
    sem_destroy(semaphore);
    free(semaphore);
}

static __attribute__((noinline)) void use_local_mutex(void)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    pthread_mutex_destroy(&lock);
}

CASE(memory_used_again)
{
    use_local_mutex();
    use_local_mutex();
    FILE *stream = fopen("/dev/null", "w");
    flockfile(stream);
    fclose(stream);
}
