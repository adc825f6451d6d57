// Has every shape of code that the hooks must leave working: wide values, copies, odd control flow.
#include <assert.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

typedef int four __attribute__((vector_size(16)));

struct large {
    long words[9];
};

struct pair {
    long first, second;
};

struct __attribute__((packed)) straddling {
    char padding[61];
    long value;
    unsigned bits : 20, more : 20;
};

struct large table[2] = {{{1}}, {{2, [8] = 3}}};
_Alignas(64) struct straddling packed;
_Atomic struct pair tagged;
_Atomic struct large guarded;
_Atomic float real;
long double extended = 1.5;
four vector = {1, 2, 3, 4};
__int128 wide = 5;

__attribute__((noinline)) struct large doubled(struct large value)
{
    for (long *rp = value.words; rp < value.words + 9; rp++)
        *rp *= 2;
    return value;
}

__attribute__((noinline)) long sum(int count, ...)
{
    va_list arguments;
    long values[count], total = 0;
    va_start(arguments, count);
    for (int i = 0; i < count; i++)
        values[i] = va_arg(arguments, struct large).words[8];
    va_end(arguments);
    while (count--)
        total += values[count];
    return total;
}

__attribute__((noinline)) int interpret(const char *code)
{
    static void *const operations[] = {&&stop, &&add, &&choose};
    int value = 0;
    goto *operations[(int)*code++];
add:
    value++;
    goto *operations[(int)*code++];
choose:
    switch (value) {
    case 1:
    case 2:
    case 7:
        value *= 10;
    }
    goto *operations[(int)*code++];
stop:
    __asm__ goto("jmp %l0" : : : : jumped);
    return -1;
jumped:
    return value;
}

__attribute__((naked)) int all_assembly(void)
{
    __asm__("movl $42, %eax; ret");
}

void tour_shapes(void)
{
    table[0] = doubled(table[1]);
    assert(table[0].words[8] == 6 && table[1].words[8] == 3 && sum(2, table[0], table[1]) == 9);
    assert(interpret("\1\1\2\1\2") == 21 && all_assembly() == 42);

    packed.value = -2;
    packed.more = 77;
    vector += vector;
    extended = extended * extended + vector[3];
    wide <<= 70;
    assert(packed.value == -2 && packed.more == 77 && extended == 10.25 && wide >> 70 == 5);

    struct pair seen = {1, 1}, wanted = {2, 3};
    assert(!atomic_compare_exchange_strong(&tagged, &seen, wanted) && seen.first == 0);
    assert(atomic_compare_exchange_strong(&tagged, &seen, wanted));
    seen = tagged;
    guarded = table[0];
    table[1] = atomic_exchange(&guarded, table[1]);
    table[0] = guarded;
    real += 1.5f;
    atomic_thread_fence(memory_order_seq_cst);
    assert(seen.second == 3 && table[0].words[0] == 2 && table[1].words[0] == 4 && real == 1.5f);
    printf("ok");
}
