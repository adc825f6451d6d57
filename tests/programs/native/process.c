// Arguments, clocks, sleeps, entropy, constructors, and an exit from a thread other than main.
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static long long nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void clocks(void)
{
    long long start = nanoseconds(CLOCK_MONOTONIC);
    int failures = usleep(300) + nanosleep(&(struct timespec){.tv_nsec = 400000}, NULL) +
                   clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){0, 300000}, NULL) +
                   sleep(0) + sched_yield();
    printf("%d failures, slept enough %d\n", failures,
           nanoseconds(CLOCK_MONOTONIC) - start >= 1000000);
    int result = nanosleep(&(struct timespec){.tv_nsec = 1000000000}, NULL);
    printf("bad sleep %d %d\n", result, errno == EINVAL);

    struct timeval later;
    time_t earliest = time(NULL);
    long long between = nanoseconds(CLOCK_REALTIME) / 1000;
    gettimeofday(&later, NULL);
    printf("clocks in order %d %d\n", earliest <= between / 1000000,
           between <= later.tv_sec * 1000000LL + later.tv_usec);
}

static void surroundings(void)
{
    char first[32], second[32];
    printf("entropy %zd", getrandom(first, sizeof first, 0) + getrandom(second, sizeof second, 0));
    printf(" %d\n", memcmp(first, second, sizeof first) != 0);
    printf("pid %d, cpus %d, page %ld\n", getpid() > 0, sysconf(_SC_NPROCESSORS_ONLN) >= 1,
           sysconf(_SC_PAGESIZE));
    FILE *file = fopen("no-such-file.txt", "r");
    printf("missing file %d %d\n", file == NULL, errno == ENOENT);
    fflush(stdout);
    printf("%zd\n", write(STDOUT_FILENO, "written: ", 9));
}

__attribute__((constructor)) static void before_main(void)
{
    puts("constructor");
}

static void registered_first(void)
{
    printf("runs last, and exit flushes a line with no end");
}

static void registered_last(void)
{
    puts("runs first");
}

static void *end_the_process(void *unused)
{
    (void)unused;
    exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    printf("argc %d, terminated %d\n", argc, argv[argc] == NULL);
    clocks();
    surroundings();
    atexit(registered_first);
    atexit(registered_last);
    pthread_t thread;
    pthread_create(&thread, NULL, end_the_process, NULL);
    pthread_join(thread, NULL);
    puts("not reached");
    return 1;
}
