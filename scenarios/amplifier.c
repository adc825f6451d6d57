// A race amplifier: threads stir one table without locks, so the result depends on how their
// accesses interleave. A replay prints the same number only if it repeats the races.
// Usage: amplifier THREADS ITERATIONS (of each thread)
#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CELLS = 32,
    MAX_THREADS = 64
};

// Deliberate race: every access to the table. It is volatile so that the compiler keeps them all.
static volatile uint64_t table[CELLS];
static atomic_int absent;
static long iterations;

// Sensitive to the order of its inputs. A thread often reads what it has just written, so the state
// is scrambled first: `state ^ value` would be zero then, and forget all that came before.
static uint64_t mix(uint64_t state, uint64_t value)
{
    state = (state * 0x9e3779b97f4a7c15u + 1) ^ value;
    return state << 29 | state >> 35;
}

static void *stir(void *id)
{
    // Spinning, unlike sleeping at a barrier, leaves every thread awake when the race starts.
    atomic_fetch_sub(&absent, 1);
    while (atomic_load(&absent) > 0)
        sched_yield();

    uint64_t state = (uintptr_t)id;
    for (long i = 0; i < iterations; i++) {
        state = mix(state, table[state % CELLS]); // what was read chooses where to write
        table[state / CELLS % CELLS] = state;
    }
    return (void *)(uintptr_t)state;
}

int main(int argc, char **argv)
{
    int count = argc > 1 ? atoi(argv[1]) : 4;
    iterations = argc > 2 ? atol(argv[2]) : 5000;
    assert(count >= 1 && count <= MAX_THREADS);
    atomic_store(&absent, count);

    pthread_t threads[MAX_THREADS];
    for (intptr_t i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, stir, (void *)i);
    uint64_t result = 0;
    for (int i = 0; i < count; i++) {
        void *state;
        pthread_join(threads[i], &state);
        result = mix(result, (uintptr_t)state);
    }
    for (int i = 0; i < CELLS; i++)
        result = mix(result, table[i]);
    printf("%016" PRIx64 "\n", result);
    return 0;
}
