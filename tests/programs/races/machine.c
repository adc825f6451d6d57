// Accesses that are no plain load or store in the compiler's IR, and loads that it would add.
// Exactly the variables whose names start with "racy" have a race.
#include "pairs.h"
#include <stdarg.h>
#include <x86intrin.h>

#define ANY __ATOMIC_SEQ_CST
#define RELAXED __ATOMIC_RELAXED

// The first thread touches bytes up to `last` of each array. The second writes that one, or the
// next.
#define EDGE(racy, clean, last, access)                                   \
    _Alignas(64) char racy[512], clean[512];                              \
    PAIR(racy, char *p = racy; access, ((volatile char *)racy)[last] = 0) \
    PAIR(clean, char *p = clean; access, ((volatile char *)clean)[last + 1] = 0)

volatile long sink;

__attribute__((target("sse3"), noinline)) static void load_loosely(void *p)
{
    sink = _mm_lddqu_si128(p)[0];
}

static void start_list(void *list, ...)
{
    va_start(*(va_list *)list, list);
}

static void copy_list(void *list)
{
    static va_list copy;
    va_copy(copy, *(va_list *)list);
    sink = copy->gp_offset;
}

EDGE(racy_masked, masked, 3, _mm_maskmoveu_si128(_mm_set1_epi8(1), _mm_cvtsi32_si128(-1), p))
EDGE(racy_loose, loose, 15, load_loosely(p))
EDGE(racy_streamed, streamed, 7, _mm_stream_pi((__m64 *)p, _mm_set1_pi8(1)); _mm_empty())
EDGE(racy_started, started, 23, start_list(p))
EDGE(racy_copied, copied, 23, copy_list(p))
EDGE(racy_saved, saved, 415, _fxsave(p))
EDGE(racy_spaced, spaced, 3, *(volatile int __attribute__((address_space(1))) *)p = 1)
EDGE(racy_segment, segment, 3, *(volatile int __seg_fs *)((long)p - *(long __seg_fs *)0) = 1)
EDGE(racy_wider, wider, 7, __asm__ volatile("incq %0" : "+m"(*p) : : "cc"))
EDGE(racy_indexed, indexed, 13, __asm__ volatile("movw %w1, 4(%0,%1,8)" : : "r"(p), "r"(1l)))
EDGE(racy_bit, bit, 27, __asm__ volatile("btsl %1, %0" : "+m"(*p) : "r"(200) : "cc"))
EDGE(racy_vector, vector, 15, __asm__ volatile("paddb %0, %%xmm0" : : "m"(*p) : "xmm0"))
EDGE(racy_register, in_register, 3, __asm__ volatile("incl %0" : "=r"(*(int *)p) : "0"(1) : "cc"))

#define IN_ASSEMBLY(text) __asm__ volatile(text : "+m"(*flag) : : "eax", "cc", "memory")
#define SIGNAL_FENCE(order) atomic_signal_fence(memory_order_##order)

CASE(locked, *data = 1; IN_ASSEMBLY("lock incl %0"), IN_ASSEMBLY("xchg %%eax, %0"); *data = 2)
CASE(moved, *data = 1; IN_ASSEMBLY("movl $1, %0"), IN_ASSEMBLY("mov %0, %%eax"); *data = 2)
CASE(counted, *data = 1; IN_ASSEMBLY("incl %0"), IN_ASSEMBLY("cmpl $1, %0"); *data = 2)
int racy_without_lock;
#define COUNT_WITHOUT_LOCK __asm__ volatile("incl %0" : "+m"(racy_without_lock) : : "cc", "memory")
PAIR(racy_without_lock, COUNT_WITHOUT_LOCK, COUNT_WITHOUT_LOCK)
CASE(fenced, *data = 1; _mm_sfence(); STORE(relaxed), LOAD(relaxed); _mm_mfence(); *data = 2)
CASE(stack_fenced, *data = 1; IN_ASSEMBLY("lock; addl $0, (%%rsp)"); STORE(relaxed), LOAD(acquire);
     *data = 2)
CASE(racy_failed_swap, *data = 1;
     IN_ASSEMBLY("movl $7, %%eax; lock cmpxchg %%eax, %0"), LOAD(acquire); *data = 2)
CASE(racy_signal_fence, *data = 1; SIGNAL_FENCE(release); STORE(relaxed), LOAD(relaxed);
     SIGNAL_FENCE(acquire); *data = 2)

// An atomic of any size orders what it says, and no more.
struct wide {
    long words[3];
} wides[4], zero, other = {{1}};
#define SWAP_WIDE(n, from) \
    __atomic_compare_exchange(&wides[n], &(struct wide){{from}}, &other, 0, ANY, ANY)
#define LOAD_WIDE(n, order) __atomic_load(&wides[n], &(struct wide){0}, order)

CASE(wide, *data = 1; SWAP_WIDE(0, 0), LOAD_WIDE(0, ANY); *data = 2)
CASE(racy_wide_failed, *data = 1; SWAP_WIDE(1, 9), LOAD_WIDE(1, ANY); *data = 2)
CASE(racy_wide_relaxed, *data = 1; SWAP_WIDE(2, 0), LOAD_WIDE(2, RELAXED); *data = 2)

// The second thread never reads what the first wrote, unless the optimiser makes it.
int unread[3], instead;
atomic_int never;
PAIR(unread, unread[0] = 1, sink = never ? unread[0] : 0)
PAIR(unchosen, unread[1] = 1, sink = never ? unread[1] : instead)
__attribute__((noinline)) void count_set(const int *restrict flags, int count)
{
    for (int i = 0; i < count; i++)
        if (flags[i])
            unread[2]++;
}
PAIR(uncounted, unread[2] = 1, count_set((int[9]){0}, 9 - never))

int main(void) {}
