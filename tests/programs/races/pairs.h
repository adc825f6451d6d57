// Runs two functions in two threads, the second after the first, with nothing to order them.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef void step(void);

static atomic_bool first_is_done;

static void *run_first(void *first)
{
    ((step *)first)();
    atomic_store_explicit(&first_is_done, true, memory_order_relaxed);
    return NULL;
}

static void *run_second(void *second)
{
    while (!atomic_load_explicit(&first_is_done, memory_order_relaxed))
        sched_yield();
    ((step *)second)();
    return NULL;
}

// The variable ONLY may name one case, or be "ordered" for all that do not race.
static bool is_chosen(const char *name)
{
    const char *only = getenv("ONLY");
    return !only || !strcmp(only, name) || (!strcmp(only, "ordered") && strncmp(name, "racy", 4));
}

static void in_turn(step *first, step *second)
{
    pthread_t threads[2];
    first_is_done = false;
    pthread_create(&threads[0], NULL, run_first, first);
    pthread_create(&threads[1], NULL, run_second, second);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

#define PAIR(name, first, second)                              \
    static void name##_first(void)                             \
    {                                                          \
        first;                                                 \
    }                                                          \
    static void name##_second(void)                            \
    {                                                          \
        second;                                                \
    }                                                          \
    __attribute__((constructor)) static void name##_pair(void) \
    {                                                          \
        if (is_chosen(#name))                                  \
            in_turn(name##_first, name##_second);              \
    }

// A pair with an int and an atomic flag of its own.
#define CASE(name, first, second) \
    volatile int name;            \
    atomic_int name##_flag;       \
    PAIR(name, WITH(name, first), WITH(name, second))
#define WITH(name, body)             \
    volatile int *data = &name;      \
    atomic_int *flag = &name##_flag; \
    body

#define STORE(order) atomic_store_explicit(flag, 1, memory_order_##order)
#define LOAD(order) atomic_load_explicit(flag, memory_order_##order)
#define FENCE(order) atomic_thread_fence(memory_order_##order)
#define SWAP(from, to) atomic_compare_exchange_strong(flag, &(int){from}, to)
