// What support/race_free_generator.py adds: locks of many makes, and data that needs none.
#include <stdbool.h>

#define ACQUIRE __ATOMIC_ACQUIRE
#define RELEASE __ATOMIC_RELEASE
#define RELAXED __ATOMIC_RELAXED
#define UNTIL(test) \
    while (!(test)) \
    sched_yield()

u64 lock_word;
u32 next_ticket, now_serving;
struct __attribute__((packed)) {
    u8 before[62];
    u32 word;
} loose_lock __attribute__((aligned(64)));
struct {
    u64 shift;
    struct tagged tagged;
    struct wide wide;
    struct huge huge;
} locks __attribute__((aligned(16)));

// Touched only by atomics.
struct loose counters;
struct tagged counted_pair;
struct wide counted_wide;

// Each thread has its own element of these, next to the others'.
u8 lane8[16], masked_lanes[16];
u16 lane16[16];
u32 lane32[16];
u64 lane_bits[16];
atomic_int lanes_taken;

// Each is written by whoever claims it, and read only once it is ready.
#define MESSAGE(n)            \
    u64 message##n, other##n; \
    atomic_int claimed##n, ready##n
MESSAGE(0);
MESSAGE(1);
MESSAGE(2);
MESSAGE(3);
u64 fallback = 5;

void spin_in_assembly(void)
{
    u64 scratch;
    __asm__ volatile("1: movl $1, %k0; xchgq %0, %1; testq %0, %0; jz 3f\n"
                     "2: rep; nop; cmpq $0, %1; jne 2b; jmp 1b\n"
                     "3:"
                     : "=&r"(scratch), "+m"(lock_word)
                     :
                     : "memory", "cc");
}

bool swap_in_assembly(void)
{
    bool swapped;
    u64 expected = 0;
    __asm__ volatile("lock; cmpxchgq %3, (%2); setz %0"
                     : "=qm"(swapped), "+a"(expected)
                     : "r"(&lock_word), "r"(1ul)
                     : "memory", "cc");
    return swapped;
}

void release_in_assembly(void)
{
    __asm__ volatile("movq $0, %0" : "=m"(lock_word) : : "memory");
}

void take_ticket(void)
{
    u32 ticket = 1, serving;
    __asm__ volatile("lock xadd %0, %1" : "+r"(ticket), "+m"(next_ticket) : : "memory", "cc");
    do {
        sched_yield();
        __asm__ volatile("mov %1, %0" : "=r"(serving) : "m"(now_serving) : "memory");
    } while (serving != ticket);
}
