// Runs its hooks often enough that a traced replay rewrites them. Two threads take turns at a
// plate, ordered by a barrier. The argument is ordered, racy or introspective.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define CELLS 4096
#define SWEEPS 12

static long plate[2][CELLS], *other_local;
static atomic_long ticket;
static pthread_barrier_t swept;
static int is_racy;

__attribute__((noinline)) static void fill(volatile long *cells, int count, long value)
{
    for (int at = 0; at < count; at++)
        cells[at] = value + at; // store
}

static void *work(void *argument)
{
    long id = (long)argument, copy[CELLS];
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        long *mine = plate[(id + sweep) % 2];
        memcpy(copy, mine, sizeof copy);
        for (int at = 0; at < CELLS; at++)
            mine[at] += copy[CELLS - 1 - at] + atomic_fetch_add(&ticket, 1);
        fill(mine, CELLS, mine[sweep]);
        if (is_racy && mine == plate[1] && sweep == SWEEPS - 1) {
            fill(&plate[0][777], 1, 0); // stray into plate
            fill(other_local, 1, 0);    // stray into local
        }
        pthread_barrier_wait(&swept);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    long local = 0;
    other_local = &local;
    is_racy = !strcmp(argv[argc - 1], "racy");
    pthread_t first, second;
    pthread_barrier_init(&swept, NULL, 2);
    pthread_create(&first, NULL, work, (void *)0);
    pthread_create(&second, NULL, work, (void *)1);
    fill(&local, 1, 1);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    long sum = local;
    for (int at = 0; at < 256 && !strcmp(argv[argc - 1], "introspective"); at++)
        sum += ((const volatile unsigned char *)fill)[at];
    printf("%ld\n", sum);
}
