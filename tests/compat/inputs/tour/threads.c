// Checks the life of threads: values, thread-local variables, keys, once, cleanup and many at once.
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#define MANY 300

static _Thread_local int initialised = 7;
static _Thread_local _Alignas(32) char zeroed[101];
static pthread_t many[MANY];
static pthread_barrier_t barrier;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static sem_t done;
static int initialisations, cleanups;
static _Atomic int destroyed, serial;

static void destroy(void *value)
{
    destroyed++;
    if (value == &key)
        pthread_setspecific(key, &once);
}

static void initialise(void)
{
    initialisations++;
    assert(pthread_key_create(&key, destroy) == 0);
}

static void *check_own_state(void *index)
{
    assert(pthread_equal(pthread_self(), many[(long)index]));
    assert(initialised == 7 && zeroed[0] == 0 && zeroed[100] == 0 && (long)zeroed % 32 == 0);
    initialised = zeroed[0] = zeroed[100] = 1;
    pthread_once(&once, initialise);
    assert(pthread_getspecific(key) == NULL);
    pthread_setspecific(key, &key);
    serial += pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
    assert(pthread_getspecific(key) == &key);
    return index;
}

static void run_together(long count)
{
    pthread_barrier_init(&barrier, NULL, count);
    for (long i = 0; i < count; i++)
        assert(pthread_create(&many[i], NULL, check_own_state, (void *)i) == 0);
    for (long i = 0; i < count; i++) {
        void *value;
        assert(pthread_join(many[i], &value) == 0 && value == (void *)i);
    }
    assert(pthread_barrier_destroy(&barrier) == 0);
}

static void clean(void *digit)
{
    cleanups = cleanups * 10 + (long)digit;
}

static void *exit_early(void *value)
{
    pthread_cleanup_push(clean, (void *)1);
    pthread_cleanup_push(clean, (void *)2);
    pthread_cleanup_push(clean, (void *)3);
    pthread_cleanup_pop(0);
    pthread_exit(value);
    pthread_cleanup_pop(0);
    pthread_cleanup_pop(0);
}

static void *post(void *unused)
{
    sem_post(&done);
    return unused;
}

static void *outlive(void *main_thread)
{
    assert(pthread_join((pthread_t)main_thread, NULL) == 0);
    printf("o");
    return NULL;
}

static void at_exit(void)
{
    printf("k");
}

void tour_threads(void)
{
    run_together(MANY);
    run_together(3); // on stacks that earlier threads have used
    assert(initialisations == 1 && serial == 2 && destroyed == 2 * (MANY + 3));

    pthread_setspecific(key, &key);
    assert(pthread_key_delete(key) == 0 && pthread_key_create(&key, NULL) == 0);
    assert(pthread_getspecific(key) == NULL);

    pthread_t thread;
    void *value;
    pthread_create(&thread, NULL, exit_early, &key);
    assert(pthread_join(thread, &value) == 0 && value == &key && cleanups == 21);
    assert(pthread_join(pthread_self(), NULL) == EDEADLK);

    pthread_attr_t attributes;
    size_t size;
    pthread_attr_init(&attributes);
    assert(pthread_attr_setstacksize(&attributes, 1) == EINVAL);
    assert(pthread_attr_setstacksize(&attributes, 1 << 20) == 0);
    assert(pthread_attr_getstacksize(&attributes, &size) == 0 && size == 1 << 20);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sem_init(&done, 0, 0);
    for (int i = 0; i < 1100; i++) { // more than may be alive, so each must really go away
        assert(pthread_create(&thread, &attributes, post, NULL) == 0);
        sem_wait(&done);
    }

    atexit(at_exit);
    pthread_create(&thread, NULL, outlive, (void *)pthread_self());
    pthread_exit(NULL);
}
