// <threads.h> and <stdatomic.h>: threads take turns, so the output has one possible order.
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>
#include <time.h>

enum {
    THREADS = 4,
    ROUNDS = 2
};

static mtx_t lock;
static cnd_t turn_passed;
static int turn;
static once_flag once = ONCE_FLAG_INIT;
static tss_t key;
static atomic_int destroyed;
static thread_local int own_turns;

static void destroy(void *value)
{
    destroyed += *(int *)value;
    free(value);
}

static void set_up(void)
{
    puts("set up once");
    tss_create(&key, destroy);
}

static int take_turns(void *argument)
{
    int id = (intptr_t)argument;
    call_once(&once, set_up);
    tss_set(key, malloc(sizeof(int)));
    *(int *)tss_get(key) = id + 1;
    for (int round = 0; round < ROUNDS; round++) {
        mtx_lock(&lock);
        while (turn % THREADS != id)
            cnd_wait(&turn_passed, &lock);
        printf("turn %d is turn %d of thread %d\n", turn++, own_turns++, id);
        cnd_broadcast(&turn_passed);
        mtx_unlock(&lock);
        thrd_yield();
    }
    if (id % 2)
        thrd_exit(-id);
    return id;
}

static int try_held_lock(void *held)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    printf("busy %d\n", mtx_trylock(held) == thrd_busy);
    printf("timed out %d\n", mtx_timedlock(held, &now) == thrd_timedout);
    return 0;
}

static void atomics(void)
{
    _Atomic uint8_t byte = 250;
    _Atomic int64_t wide = -1;
    _Atomic double real = 0.5;
    atomic_flag flag = ATOMIC_FLAG_INIT;
    printf("%d", atomic_fetch_add(&byte, 10));
    printf(" %d", atomic_fetch_xor(&byte, 0xf0));
    printf(" %d", atomic_exchange(&byte, 1));
    int64_t expected = 5;
    printf(" %d", atomic_compare_exchange_strong(&wide, &expected, 7));
    printf(" %d", atomic_compare_exchange_strong(&wide, &expected, INT64_MIN));
    printf(" %lld", (long long)wide);
    printf(" %g", atomic_exchange(&real, 2.25));
    printf(" %d", atomic_flag_test_and_set(&flag));
    printf(" %d", atomic_flag_test_and_set(&flag));
    unsigned short plain = 0x0ff0;
    printf(" %x", __sync_fetch_and_or(&plain, 0xf000));
    printf(" %x", __atomic_nand_fetch(&plain, 0x3c3c, __ATOMIC_ACQ_REL));
    printf(" %x\n", __sync_val_compare_and_swap(&plain, 0, 1));
}

void tour_c11_threads(void)
{
    thrd_t threads[THREADS];
    mtx_init(&lock, mtx_plain);
    cnd_init(&turn_passed);
    for (intptr_t i = 0; i < THREADS; i++)
        thrd_create(&threads[i], take_turns, (void *)i);
    int results[THREADS];
    for (int i = 0; i < THREADS; i++)
        thrd_join(threads[i], &results[i]);
    printf("results %d %d %d %d\n", results[0], results[1], results[2], results[3]);
    printf("destroyed %d, main took %d turns\n", destroyed, own_turns);
    tss_delete(key);
    cnd_destroy(&turn_passed);
    mtx_destroy(&lock);

    mtx_init(&lock, mtx_timed | mtx_recursive);
    mtx_lock(&lock);
    printf("locked twice %d\n", mtx_lock(&lock) == thrd_success);
    mtx_unlock(&lock);
    thrd_create(&threads[0], try_held_lock, &lock);
    thrd_join(threads[0], NULL);
    mtx_unlock(&lock);
    printf("slept %d\n", thrd_sleep(&(struct timespec){.tv_nsec = 100000}, NULL));
    printf("same thread %d\n", thrd_equal(thrd_current(), thrd_current()) != 0);
    atomics();
}
