// Code at the edge of what gets hooks: intrinsics, assembly, odd alignments and tail calls.
#include <emmintrin.h>
#include <pmmintrin.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))

struct __attribute__((packed)) tagged {
    char tag;
    long count;
};

struct link {
    void *next;
    long version;
};

static struct tagged odd;
static struct link head;
static char bytes[64] = "the quick brown fox jumps over the lazy dog";
static int tickets, published, payload, numbers[40];
static atomic_int ready;
static _Thread_local int own = 3;

APART static int is_odd(unsigned n);

APART static int is_even(unsigned n)
{
    return n ? is_odd(n - 1) : 1;
}

APART static int is_odd(unsigned n)
{
    if (!n)
        return 0;
    __attribute__((musttail)) return is_even(n - 1);
}

APART static int twice(int count, ...)
{
    va_list first, second;
    va_start(first, count);
    va_copy(second, first);
    int total = 0;
    while (count--)
        total += va_arg(first, int) * va_arg(second, int);
    va_end(first);
    va_end(second);
    return total;
}

APART __attribute__((target("sse3"))) static int intrinsics(void)
{
    __m128i loaded = _mm_lddqu_si128((const __m128i *)(bytes + 3));
    _mm_maskmoveu_si128(loaded, _mm_set1_epi16(0x80), bytes + 44);
    _mm_stream_si32(&payload, 7);
    _mm_prefetch(bytes, _MM_HINT_T0);
    _mm_sfence();
    _mm_pause();
    return bytes[44] + (*(void *__seg_fs *)0 != NULL);
}

APART static int assembly(void)
{
    int ticket = 1, old = 5;
    __asm__ volatile("lock xaddl %0, %1" : "+r"(ticket), "+m"(tickets) : : "memory");
    __asm__ volatile("xchgl %0, %1" : "+r"(old), "+m"(published));
    __asm__ volatile("pause; mfence" : : : "memory");
    return ticket + old;
}

// An optimiser may load `payload` before it knows that it is wanted.
APART static int if_ready(void)
{
    return atomic_load_explicit(&ready, memory_order_acquire) ? payload : -1;
}

APART static long vectorised(int count)
{
    long total = 0;
    for (int i = 0; i < count; i++)
        numbers[i] += i * own;
    for (int i = 0; i < count; i++)
        total += numbers[i];
    memmove(numbers + 1, numbers, 24);
    return total + memcmp(numbers, bytes, 8);
}

static void *contend(void *unused)
{
    for (int round = 0; round < 20; round++) {
        __atomic_fetch_add(&odd.count, 1, __ATOMIC_RELAXED);
        struct link seen, wanted;
        __atomic_load(&head, &seen, __ATOMIC_ACQUIRE);
        do
            wanted = (struct link){&head, seen.version + 1};
        while (!__atomic_compare_exchange(&head, &seen, &wanted, 1, __ATOMIC_ACQ_REL,
                                          __ATOMIC_RELAXED));
        own += assembly() + if_ready();
        numbers[0] += own; // deliberate race, so that the schedule shows in the output
        atomic_signal_fence(memory_order_seq_cst);
    }
    atomic_store_explicit(&ready, 1, memory_order_release);
    return unused;
}

void tour_machine(void)
{
    printf("%d %d %d\n", is_even(100), twice(3, 1, 2, 3), intrinsics());
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, contend, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%ld %ld %d %ld\n", odd.count, head.version, tickets, vectorised(tickets));
}
