// Checks formatting, parsing, sorting, random numbers and arithmetic against what glibc gives.
#include <assert.h>
#include <complex.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char text[200];

#define FORMATS_AS(expected, ...) \
    assert(snprintf(text, sizeof text, __VA_ARGS__) > 0 && !strcmp(text, expected))

static void check_text(void)
{
    char *volatile null = NULL;
    FORMATS_AS("-0042|ff  |+1.50|1e+100|0.1", "%05d|%-4x|%+.2f|%g|%Lg", -42, 255, 1.5, 1e100, .1l);
    FORMATS_AS("0x10  (nil) (null)", "%p %6p %s", (void *)16, null, null);
    FORMATS_AS("Device or resource busy", "%s", strerror(EBUSY));
    FORMATS_AS("No such file or directory", "%s", strerror(ENOENT));

    int number;
    double real;
    assert(sscanf(" 12 2.5e1 abc,", "%d %lf %[a-z]", &number, &real, text) == 3);
    assert(number == 12 && real == 25 && !strcmp(text, "abc") && toupper(text[0]) == 'A');
    assert(strtol("99999999999999999999", NULL, 10) > 0 && errno == ERANGE);

    time_t moment = 951827696;
    strftime(text, sizeof text, "%F %T %a", gmtime(&moment));
    assert(!strcmp(text, "2000-02-29 12:34:56 Tue") && timegm(gmtime(&moment)) == moment);

    char *arguments[] = {"name", "-n", "5", "rest", NULL};
    assert(getopt(4, arguments, "n:") == 'n' && atoi(optarg) == 5);
    assert(getopt(4, arguments, "n:") == -1 && optind == 3);
}

static int by_thousands(const void *a, const void *b)
{
    return *(const int *)a / 1000 - *(const int *)b / 1000;
}

static void check_random_and_sort(void)
{
    unsigned seed = 1;
    assert(rand() == 1804289383 && random() == 846930886 && rand_r(&seed) == 476707713);
    srand(4000000000u);
    assert(rand() == 1111130805);
    srand48(1);
    assert(lrand48() == 89400484);

    int values[500];
    for (int i = 0; i < 500; i++)
        values[i] = rand() % 20 * 1000 + i;
    qsort(values, 500, sizeof *values, by_thousands);
    for (int i = 1; i < 500; i++)
        assert(values[i - 1] < values[i]);
}

static void check_arithmetic(void)
{
    volatile double two = 2;
    FORMATS_AS("1.414214 0.909297 0.693147 5.656854 2", "%f %f %f %f %g", sqrt(two), sin(two),
               log(two), pow(two, 2.5), floor(two + 0.5));

    volatile __int128 wide = ((__int128)0x123456789abcdef << 64) + 12345;
    for (int shift = 0; shift < 120; shift += 17) {
        volatile __int128 divisor = ((__int128)3 << shift) + 1, rest = -wide % divisor;
        assert(-wide / divisor * divisor + rest == -wide && rest <= 0 && -rest < divisor);
    }
    assert((double)-wide == -0x123456789abcdefp64 &&
           (__int128)(two * -0x1p99) == -((__int128)1 << 100));

    volatile double complex z = 3 + 4 * I;
    assert(z * z == -7 + 24 * I && z * z / z == z && cabs(z) == 5);
}

static jmp_buf landing;

static void check_jumps(void)
{
    volatile int jumps = 0;
    switch (setjmp(landing)) {
    case 0:
        jumps++;
        longjmp(landing, 0);
    case 1:
        jumps++;
        longjmp(landing, 9);
    case 9:
        assert(jumps == 2);
        return;
    }
    abort();
}

__attribute__((constructor)) static void first(void)
{
    printf("o");
}

__attribute__((destructor)) static void last(void)
{
    printf("k");
}

void tour_pure(void)
{
    check_text();
    check_random_and_sort();
    check_arithmetic();
    check_jumps();
}
