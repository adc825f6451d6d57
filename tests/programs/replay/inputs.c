// Prints a line of stdin and one of data.txt, then random bytes, the clock and the cycle counter.
#include <stdio.h>
#include <sys/random.h>
#include <time.h>

int main(void)
{
    char line[64];
    unsigned long noise;
    struct timespec now;
    fputs(fgets(line, sizeof line, stdin), stdout);
    fputs(fgets(line, sizeof line, fopen("data.txt", "r")), stdout);
    getrandom(&noise, sizeof noise, 0);
    clock_gettime(CLOCK_REALTIME, &now);
    printf("%lu\n%ld\n%llu\n", noise, now.tv_nsec, __builtin_ia32_rdtsc());
}
