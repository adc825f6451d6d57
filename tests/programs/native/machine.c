// Intrinsics, odd atomics, tail calls and the state of the floating-point units.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <x86intrin.h>

#pragma clang diagnostic ignored "-Watomic-alignment"
#pragma clang diagnostic ignored "-Waddress-of-packed-member"
#define APART __attribute__((noinline))
#define ANY __ATOMIC_SEQ_CST
#define THREADS 6

static struct __attribute__((packed)) {
    char before;
    int number;
    double real;
} loose;
static struct triple {
    long a, b, c;
} triple;
static volatile long turns = 50;
static void *jump[5];

static void odd_atomics(void)
{
    __atomic_store_n(&loose.number, 12, ANY);
    printf("%d", __atomic_fetch_nand(&loose.number, 10, ANY));
    printf(" %d", __atomic_fetch_max(&loose.number, -3, ANY));
    printf(" %d", __atomic_fetch_min(&loose.number, -7, ANY));
    printf(" %d", __atomic_sub_fetch(&loose.number, 1, ANY));
    printf(" %g", __atomic_add_fetch(&loose.real, 1.5, ANY));
    printf(" %g", __atomic_fetch_max(&loose.real, 4.0, ANY));
    printf(" %g", loose.real);
    for (int expected = 0, tries = 0; tries < 2; tries++) {
        printf(" %d", __atomic_compare_exchange_n(&loose.number, &expected, 99, 0, ANY, ANY));
        printf(" %d %d", expected, loose.number);
    }
    struct triple given = {1, 2, 3}, expected = {1, 2, 4}, taken;
    __atomic_exchange(&triple, &given, &taken, ANY);
    for (int tries = 0; tries < 2; tries++) {
        printf(" %d", __atomic_compare_exchange(&triple, &expected, &taken, 0, ANY, ANY));
        printf(" %ld %ld", expected.c, triple.c);
    }
    puts("");
}

APART static void leap(void)
{
    __builtin_longjmp(jump, 1);
}

static void intrinsics(void)
{
    static char text[] = "................";
    _mm_maskmoveu_si128(_mm_set1_epi8('x'), _mm_set_epi32(0x80000000, 0, -1, 0x7f80), text);
    if (!__builtin_setjmp(jump))
        leap();
    unsigned core;
    unsigned long long before = __rdtscp(&core);
    printf("%s %d\n", text, __rdtscp(&core) >= before);
}

APART static long odd(long rest, long sum);
APART static long even(long rest, long sum)
{
    if (!rest)
        return sum;
    __attribute__((musttail)) return odd(rest - 1, sum + turns);
}
APART static long odd(long rest, long sum)
{
    __attribute__((musttail)) return even(rest, sum + 1);
}

// Each yield is likely to let another thread use the same registers.
static void *compute(void *argument)
{
    unsigned short x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    long value = (long)argument, modes = (_mm_getcsr() & 0x6000) + (x87 & 0xc00);
    __asm__ volatile("movq %0, %%mm3" : : "r"(value));
    for (int turn = 0; turn < turns; turn++)
        sched_yield();
    __asm__ volatile("movq %%mm3, %0; emms" : "=r"(value));
    return (void *)(modes + value);
}

static void floating_point_state(void)
{
    pthread_t threads[THREADS];
    _mm_setcsr(_mm_getcsr() | 0x2000);
    __asm__ volatile("fldcw %0" : : "m"((unsigned short){0xb7f}));
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, compute, (void *)i);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        printf("%lx\n", (long)result);
    }
}

static void lock_in_freed_memory(size_t size)
{
    for (int round = 0; round < 2; round++) {
        pthread_mutex_t *block = malloc(size), *last = block + size / sizeof *block - 1;
        *last = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        printf("%d", pthread_mutex_trylock(last));
        free(malloc(size));
        printf(" %d\n", pthread_mutex_trylock(last));
        free(block);
    }
}

static void *leave_locks_held(void *unused)
{
    static _Thread_local pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_rwlock_t local = PTHREAD_RWLOCK_INITIALIZER;
    printf("%d", pthread_mutex_trylock(&own));
    printf(" %d", pthread_mutex_trylock(&own));
    printf(" %d\n", pthread_rwlock_trywrlock(&local));
    return unused;
}

static void locks_on_a_reused_stack(void)
{
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, leave_locks_held, NULL);
        pthread_join(thread, NULL);
    }
}

int main(void)
{
    odd_atomics();
    intrinsics();
    printf("%ld\n", even(400000, 0));
    lock_in_freed_memory(sizeof(pthread_mutex_t));
    lock_in_freed_memory(100000);
    locks_on_a_reused_stack();
    floating_point_state();
}
