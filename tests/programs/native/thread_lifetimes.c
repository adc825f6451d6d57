// Attributes, once, keys, thread-locals, errno, detaching, and a main thread that leaves first.
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static pthread_t main_thread;
static sem_t finished;
static _Thread_local int initialised = 40;
static _Thread_local _Alignas(64) char zeroed[200];

// Setting the key again earns another call.
static void count_down(void *value)
{
    printf("destructor %d\n", (int)(intptr_t)value);
    pthread_setspecific(key, (void *)((intptr_t)value - 1));
}

static void make_key(void)
{
    printf("key made %d\n", pthread_key_create(&key, count_down));
}

static void *use_own_state(void *id)
{
    pthread_once(&once, make_key);
    printf("fresh: %d %d %d, aligned %d\n", initialised++, zeroed[199]++,
           pthread_getspecific(key) == NULL, (uintptr_t)zeroed % 64 == 0);
    printf("is main %d\n", pthread_equal(pthread_self(), main_thread) != 0);
    pthread_setspecific(key, id);
    errno = ERANGE;
    pthread_exit((char *)id + 100);
}

static void *nest(void *depth)
{
    if (!depth)
        return (void *)1;
    pthread_t child;
    void *result;
    pthread_create(&child, NULL, nest, (void *)((intptr_t)depth - 1));
    pthread_join(child, &result);
    return (void *)((intptr_t)result * (intptr_t)depth);
}

static void *announce(void *text)
{
    puts(text);
    sem_post(&finished);
    return NULL;
}

static void *outlive_main(void *unused)
{
    printf("joined main %d\n", pthread_join(main_thread, NULL));
    return unused;
}

static void say_goodbye(void)
{
    puts("the last thread runs the exit handlers");
}

int main(void)
{
    pthread_t thread;
    main_thread = pthread_self();
    for (intptr_t id = 1; id <= 3; id++) {
        void *result;
        errno = 0;
        pthread_create(&thread, NULL, use_own_state, (void *)id);
        pthread_join(thread, &result);
        printf("result %d, errno leaked %d\n", (int)(intptr_t)result, errno == ERANGE);
    }
    printf("main's own: %d %d\n", initialised, zeroed[199]);
    printf("6! = %d\n", (int)(intptr_t)nest((void *)6));

    pthread_attr_t attributes;
    size_t size;
    int state;
    sem_init(&finished, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_getdetachstate(&attributes, &state);
    printf("stack %zu, detached %d\n", size, state == PTHREAD_CREATE_DETACHED);
    pthread_create(&thread, &attributes, announce, "born detached");
    pthread_attr_destroy(&attributes);
    sem_wait(&finished);
    pthread_create(&thread, NULL, announce, "detached later");
    int detached = pthread_detach(thread);
    sem_wait(&finished);
    printf("detach %d\n", detached);

    atexit(say_goodbye);
    pthread_create(&thread, NULL, outlive_main, NULL);
    pthread_detach(thread);
    pthread_exit(NULL);
}
