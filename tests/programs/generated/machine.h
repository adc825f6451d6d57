// What generated programs do below C: intrinsics, odd atomics, assembly and tail calls.
#include <pmmintrin.h>
#include <stdarg.h>

#define APART __attribute__((noinline))
#define LOAD_128(p) _mm_loadu_si128((const __m128i *)(p))

// The first three members each cross the end of a line.
struct __attribute__((packed)) loose {
    u8 before[61];
    u64 word;
    u8 gap[57];
    u32 half;
    u8 more[61];
    u16 quarter;
    u128 wide;
};
struct tagged {
    u64 word, tag;
};
struct wide {
    u64 word, rest[4];
};
struct huge {
    u64 word, rest[40];
};
_Alignas(64) struct loose loose;
_Alignas(16) struct tagged aligned_pair;
struct {
    u64 shift;
    struct tagged tagged;
    struct wide wide;
    struct huge huge;
} odd __attribute__((aligned(16)));
_Alignas(16) u8 saved_state[512];
u32 control = 0x1f80;
va_list shared_list;

// Adds to the first word of any object, with a compare-and-swap.
#define ADD_TO(object, amount)                                                            \
    ({                                                                                    \
        __typeof__(object) seen, wanted;                                                  \
        __atomic_load(&(object), &seen, __ATOMIC_RELAXED);                                \
        do                                                                                \
            wanted = seen, wanted.word += (amount);                                       \
        while (!__atomic_compare_exchange(&(object), &seen, &wanted, 0, __ATOMIC_ACQ_REL, \
                                          __ATOMIC_RELAXED));                             \
        seen.word;                                                                        \
    })
#define EXCHANGE(object, value, order)                       \
    ({                                                       \
        __typeof__(object) given = {value}, taken;           \
        __atomic_exchange(&(object), &given, &taken, order); \
        taken.word;                                          \
    })

APART __attribute__((target("sse3"))) u64 load_loosely(const u8 *from)
{
    __m128i loaded = _mm_lddqu_si128((const __m128i *)from);
    return loaded[0] ^ loaded[1];
}
APART void store_by_mmx(u8 *to, const u8 *from, u64 mask)
{
    __m64 sum = _mm_add_pi8((__m64)mask, (__m64)AT(u64, from));
    _mm_maskmove_si64(sum, (__m64)mask, (char *)to);
    _mm_stream_pi((__m64 *)&cell64[1], sum);
    _mm_empty();
}
// Others may start the shared list anew at any time, so only its offsets are looked at.
APART u64 share_arguments(int count, ...)
{
    va_list own_list;
    va_start(shared_list, count);
    va_copy(own_list, shared_list);
    return own_list->gp_offset + (u64)own_list->reg_save_area;
}

APART u64 pong(u64 v, u64 rest);
APART u64 ping(u64 v, u64 rest)
{
    if (!rest)
        return v;
    left[rest % 256] += v;
    __attribute__((musttail)) return pong(mix(v, right[v % 256]), rest - 1);
}
APART u64 pong(u64 v, u64 rest)
{
    if (v % 3)
        return ping(v + cell64[2]++, rest);
    return rest ? ping(v, rest - 1) : v;
}

__attribute__((naked)) u64 swap_naked(void *cell, u64 value)
{
    __asm__("movq (%rdi), %rax; movq %rsi, (%rdi); ret");
}
u64 sum_outside(const void *bytes, u64 count);
__asm__(".text\n"
        "sum_outside: xorl %eax, %eax\n"
        "1: movzbl -1(%rdi,%rsi), %edx; leaq (%rdx,%rax,2), %rax; decq %rsi; jnz 1b\n"
        "ret");
APART int set_bit(void *bits, long number)
{
    __asm__ goto("lock btsq %1, %0; jc %l[was_set]"
                 : "+m"(*(u64 *)bits)
                 : "r"(number)
                 : "memory", "cc"
                 : was_set);
    return 0;
was_set:
    return 1;
}
