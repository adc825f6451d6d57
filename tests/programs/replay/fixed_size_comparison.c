// Compares a word that another thread keeps flipping, by a memcmp that a compiler could expand
// into a plain load.
#include "witness.h"
#include <pthread.h>
#include <string.h>

static long word, zero;
static volatile int done;

static void *flip(void *unused)
{
    while (!done)
        *(volatile long *)&word ^= 1; // deliberate race
    return unused;
}

int main(void)
{
    pthread_t thread;
    struct witness witness = {0};
    pthread_create(&thread, NULL, flip, NULL);
    while (!has_seen_enough(&witness, 20000))
        see(&witness, memcmp(&word, &zero, 8) == 0);
    done = 1;
    pthread_join(thread, NULL);
    testify(&witness);
}
