// Main returns while its threads still have work. The argument says what they do.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    THREADS = 5
};

static atomic_int stamps, is_closed;
static long cells[1000], rounds;

static void close_shop(void)
{
    is_closed = 1;
    puts("closed");
}

static void *work(void *job)
{
    if (!strcmp(job, "all-run")) {
        assert(++stamps < THREADS);
    } else if (!strcmp(job, "work-long")) {
        for (int i = 0; i < 1000; i++)
            cells[i]++;
        assert(++stamps < THREADS);
    } else if (!strcmp(job, "wake-late")) {
        usleep(20000);
        assert(!is_closed);
    } else if (!strcmp(job, "print")) {
        puts("done");
    } else if (!strcmp(job, "never-end")) {
        for (;;)
            rounds++;
    } else if (!strcmp(job, "beat")) {
        for (;; usleep(1000))
            rounds++;
    } else if (!strcmp(job, "watch")) {
        sleep(30);
        abort();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    atexit(close_shop);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, work, argv[argc - 1]);
}
