// The kernel reads and fills a buffer for the main thread, while another thread writes all over it.
#include "witness.h"
#include <pthread.h>
#include <sys/random.h>
#include <unistd.h>

static char text[200];
static volatile unsigned scribbles;
static volatile int done;

static void *scribble(void *unused)
{
    for (; !done; scribbles++)
        text[scribbles % sizeof text] += scribbles; // deliberate race
    return unused;
}

int main(void)
{
    pthread_t thread;
    struct witness witness = {0};
    pthread_create(&thread, NULL, scribble, NULL);
    while (!has_seen_enough(&witness, 100)) {
        write(2, text, sizeof text);
        getrandom(text + 50, 100, 0);
        see(&witness, scribbles);
    }
    done = 1;
    pthread_join(thread, NULL);
    testify(&witness);
}
