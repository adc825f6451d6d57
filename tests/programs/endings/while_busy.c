// Ends by the statement ENDING, which -D gives, while another thread is still busy.
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int zero, spins;
static int *volatile null;

static void *busy(void *unused)
{
    for (;;)
        spins++;
}

// On one line, since a stack can overflow in the prologue as well as in the statement.
// clang-format off
static int end(int depth) { ENDING; return depth; } // ends
// clang-format on

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, busy, 0);
    while (!spins) {
    }
    return end(1);
}
