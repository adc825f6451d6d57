// Runs a litmus test that its arguments spell out, and exits with the number of its outcome.
//
//     litmus "OUTCOME OUTCOME ..." THREAD THREAD ...
//
// tests/support/litmus.py writes both. An operation is six characters: what it does, its variable,
// the value that it stores, the one that it expects, its order, and its order if it fails. An
// outcome is a digit for each variable that was read, in the order of the text, and then x, y and
// z.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define OPERATION_SIZE 6
#define MOST_THREADS 4
#define UNLISTED 255

static union {
    uint32_t narrow[4]; // x, y and z
    uint64_t wide;      // w, which is x and y together
} memory;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int order_of(char letter)
{
    return letter == 'a'   ? __ATOMIC_ACQUIRE
           : letter == 'r' ? __ATOMIC_RELEASE
           : letter == 'b' ? __ATOMIC_ACQ_REL
           : letter == 's' ? __ATOMIC_SEQ_CST
                           : __ATOMIC_RELAXED;
}

static uint32_t load(uint32_t *variable, char order)
{
    uint32_t value;
    if (order == 'm')
        __asm__ volatile("movl %1, %0" : "=r"(value) : "m"(*variable) : "memory");
    else if (order == 'p')
        value = *(volatile uint32_t *)variable;
    else
        value = __atomic_load_n(variable, order_of(order));
    return value;
}

static void store(uint32_t *variable, uint32_t value, char order)
{
    if (order == 'm')
        __asm__ volatile("movl %1, %0" : "=m"(*variable) : "r"(value) : "memory");
    else if (order == 'p')
        *(volatile uint32_t *)variable = value;
    else
        __atomic_store_n(variable, value, order_of(order));
}

// Returns the digits that it has read, behind a leading 1.
static void *run(void *text)
{
    uint64_t digits = 1;
    for (const char *next = text; *next; next += OPERATION_SIZE) {
        char operation[8];
        memcpy(operation, next, sizeof operation);
        char name = operation[1], order = operation[4];
        uint32_t *variable = &memory.narrow[(name - 'x') & 3];
        uint32_t value = operation[2] - '0', expected = operation[3] - '0';
        if (operation[0] == 'R' && name == 'w') {
            uint64_t both = __atomic_load_n(&memory.wide, __ATOMIC_RELAXED);
            digits = (digits << 4 | (uint32_t)both) << 4 | both >> 32;
        } else if (operation[0] == 'R') {
            digits = digits << 4 | load(variable, order);
        } else if (operation[0] == 'W' && name == 'w') {
            __atomic_store_n(&memory.wide, (uint64_t)value << 32 | value, __ATOMIC_RELAXED);
        } else if (operation[0] == 'W') {
            store(variable, value, order);
        } else if (operation[0] == 'X') {
            digits = digits << 4 | __atomic_exchange_n(variable, value, order_of(order));
        } else if (operation[0] == 'C') {
            __atomic_compare_exchange_n(variable, &expected, value, 0, order_of(order),
                                        order_of(operation[5]));
            digits = digits << 4 | expected;
        } else if (operation[0] == 'F' && order == 'm') {
            __asm__ volatile("mfence" : : : "memory");
        } else if (operation[0] == 'F') {
            __atomic_thread_fence(order_of(order));
        } else {
            (operation[0] == 'L' ? pthread_mutex_lock : pthread_mutex_unlock)(&lock);
        }
    }
    return (void *)digits;
}

int main(int count, char **arguments)
{
    static uint64_t listed[UNLISTED];
    unsigned outcomes = 0;
    for (const char *next = arguments[1]; *next; next += !!*next) {
        uint64_t digits = 1;
        for (; *next > ' '; next++)
            digits = digits << 4 | (*next - '0');
        listed[outcomes++] = digits;
    }

    pthread_t threads[MOST_THREADS];
    for (int index = 2; index < count; index++)
        pthread_create(&threads[index - 2], NULL, run, arguments[index]);
    uint64_t outcome = 1;
    for (int index = 2; index < count; index++) {
        void *result;
        pthread_join(threads[index - 2], &result);
        int bits = 63 - __builtin_clzl((uint64_t)result);
        outcome = outcome << bits | ((uint64_t)result ^ 1ul << bits);
    }
    for (int index = 0; index < 3; index++)
        outcome = outcome << 4 | memory.narrow[index];
    for (unsigned index = 0; index < outcomes; index++)
        if (listed[index] == outcome)
            return 1 + index;
    printf("%lx\n", outcome);
    return UNLISTED;
}
