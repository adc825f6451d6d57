// Under a policy that grants nothing, each call must fail with EACCES. Exits with the line of the
// first that does not.
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define DENIED(failed)                           \
    if (errno = 0, !(failed) || errno != EACCES) \
    return __LINE__

static void *nothing(void *unused)
{
    return unused;
}

int main(void)
{
    char byte;
    pthread_t thread;
    struct timespec now;
    DENIED(write(1, "x", 1) == -1);
    DENIED((puts("x") == EOF || fflush(stdout) == EOF) && ferror(stdout));
    DENIED(getchar() == EOF && ferror(stdin) && !feof(stdin));
    DENIED(!fopen("denied.c", "r"));
    DENIED(time(NULL) == -1);
    DENIED(clock_gettime(CLOCK_MONOTONIC, &now) == -1);
    DENIED(getrandom(&byte, 1, 0) == -1);
    DENIED(errno = pthread_create(&thread, NULL, nothing, NULL));
    return __builtin_ia32_rdtsc() != 0;
}
