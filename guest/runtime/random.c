// rand and random, with the sequences that they have on glibc: x[n] = x[n - 3] + x[n - 31].
#include <stdlib.h>

#include "runtime.h"

#define LONG_LAG 31
#define SHORT_LAG 3
#define WARM_UP (10 * LONG_LAG)

static struct generator {
    unsigned is_seeded, oldest;
    uint32_t history[LONG_LAG];
} shared;

static inline uint32_t step(struct generator *generator)
{
    unsigned oldest = generator->oldest;
    generator->oldest = (oldest + 1) % LONG_LAG;
    uint32_t recent = generator->history[(oldest + LONG_LAG - SHORT_LAG) % LONG_LAG];
    return generator->history[oldest] += recent;
}

// Warms up in a local variable, whose accesses need no ordering.
static void seed_shared(unsigned seed)
{
    struct generator fresh = {.is_seeded = 1, .oldest = SHORT_LAG};
    int64_t value = (int32_t)(seed ? seed : 1);
    for (int i = 0; i < LONG_LAG; i++) {
        fresh.history[i] = value;
        value = (value * 16807 % INT32_MAX + INT32_MAX) % INT32_MAX;
    }
    for (int i = 0; i < WARM_UP; i++)
        step(&fresh);
    shared = fresh;
}

void srandom(unsigned seed)
{
    lock_internal(&shared);
    seed_shared(seed);
    unlock_internal(&shared);
}

long random(void)
{
    lock_internal(&shared);
    if (!shared.is_seeded)
        seed_shared(1);
    long value = step(&shared) >> 1;
    unlock_internal(&shared);
    return value;
}

// 11, 10 and 10 bits from three steps of the C standard's example generator.
int rand_r(unsigned *seed)
{
    unsigned state = *seed, value = 0;
    for (int i = 0; i < 3; i++) {
        state = state * 1103515245 + 12345;
        value = value << 10 | (state >> 16 & (i ? 0x3ff : 0x7ff));
    }
    *seed = state;
    return value;
}
