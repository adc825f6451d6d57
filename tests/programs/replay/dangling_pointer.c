// One thread reads a dead frame of the main thread's stack, which goes on using that memory for
// calls. Their pushes and locals have no hooks.
#include "witness.h"
#include <pthread.h>

enum {
    WORDS = 32
};

static long *volatile dangling;
static volatile int churning, done;

static void leak(void)
{
    long local[WORDS];
    dangling = local;
}

// Each frame holds `round`, so no two rounds leave the stack the same.
static long churn(long n, long round)
{
    return n < 2 ? n : churn(n - 1, round) + churn(n - 2, round);
}

static void *watch(void *unused)
{
    struct witness witness = {0};
    while (!churning) {
    }
    while (!has_seen_enough(&witness, 100)) {
        unsigned long frame = 0;
        for (int i = 0; i < WORDS; i++)
            frame = frame * 31 + dangling[i]; // deliberate race
        see(&witness, frame);
    }
    done = 1;
    testify(&witness);
    return unused;
}

int main(void)
{
    pthread_t thread;
    leak();
    pthread_create(&thread, NULL, watch, NULL);
    churning = 1;
    for (long round = 0; !done; round++)
        churn(8, round);
    pthread_join(thread, NULL);
}
