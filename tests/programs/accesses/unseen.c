// A race through a string instruction, which names no operand and so gets no hook.
#include "../replay/witness.h"
#include <pthread.h>

static volatile unsigned char shared;
static _Atomic int done;

static void *scribble(void *unused)
{
    for (unsigned char next = 0; !done; next++) {
        volatile void *to = &shared;
        __asm__ volatile("stosb" : "+D"(to) : "a"(next) : "memory"); // unseen
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    struct witness witness = {0};
    pthread_create(&thread, NULL, scribble, NULL);
    // Well past the naps early in a run, around which the two threads happen to be ordered.
    while (argc > 1 && witness.changes < 10 * CHANGES)
        see(&witness, shared);
    done = 1;
    pthread_join(thread, NULL);
    testify(&witness);
}
