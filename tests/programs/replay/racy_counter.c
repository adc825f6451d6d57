// Three threads stir one value without a lock, while the main thread watches it change. Nothing
// but the order of memory accesses says what it sees.
#include "witness.h"
#include <pthread.h>

static volatile unsigned long value;
static volatile int done;

static void *stir(void *id)
{
    while (!done)
        value = value * 31 + (unsigned long)id; // deliberate race
    return NULL;
}

int main(void)
{
    pthread_t threads[3];
    struct witness witness = {0};
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, stir, (void *)(i + 1));
    while (!has_seen_enough(&witness, 1000))
        see(&witness, value);
    done = 1;
    for (long i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    testify(&witness);
}
