// <math.h> and wide arithmetic, in threads, whose floating-point state must survive switches.
// Inexact functions get 12 digits, since libraries may differ in the last place.
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    THREADS = 4
};

static struct series {
    int power;
    float single;
    double real;
    long double extended;
} sums[THREADS];

static void *sum_series(void *argument)
{
    struct series sum = *(struct series *)argument;
    long double denominator;
    for (int n = 1; n <= 300; n++) {
        denominator = 1;
        for (int i = 0; i < sum.power; i++)
            denominator *= n;
        sum.single += 1 / (float)denominator;
        sum.real += 1 / (double)denominator;
        sum.extended += 1 / denominator;
        if (n % 50 == 0)
            sched_yield();
    }
    *(struct series *)argument = sum;
    return NULL;
}

static void functions(double x)
{
    double (*unary[])(double) = {sqrt, cbrt, exp,  log,  log2,  log10, sin,   cos,  tan,
                                 atan, sinh, tanh, fabs, floor, ceil,  round, trunc};
    for (size_t i = 0; i < sizeof unary / sizeof *unary; i++)
        printf("%.12g ", unary[i](x));
    printf("\n%.12g %.12g %.12g %.12g\n", pow(x, 1.5), atan2(-x, 2), hypot(x, 3), fmod(x, 0.7));
    int exponent;
    double whole, mantissa = frexp(x, &exponent), fraction = modf(x, &whole);
    printf("%g %d %g %g %g %ld\n", mantissa, exponent, whole, fraction, ldexp(x, 5), lround(-x));
    printf("%.4g %.4g %.15Lg %d %d\n", sqrtf(x), sinf(x), sqrtl(x), isnan(sqrt(-x)) != 0,
           isinf(exp(x * 1e4)) != 0);
}

// The sequence of rand is each library's own, but it repeats and stays in range.
static void random_numbers(void)
{
    srand(7);
    int first = rand(), second = rand();
    srand(7);
    printf("rand %d %d", rand() == first, first != second && first >= 0 && second >= 0);
    unsigned a = 9, b = 9;
    printf(" %d\n", rand_r(&a) == rand_r(&b));
}

void tour_numbers(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        sums[i].power = i + 1;
        pthread_create(&threads[i], NULL, sum_series, &sums[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        printf("%.9g %.17g %.21Lg\n", sums[i].single, sums[i].real, sums[i].extended);
    }
    functions(0.3);
    functions(2.5);
    functions(17.125);

    volatile unsigned __int128 wide = (unsigned __int128)0xfedcba9876543210u << 40;
    div_t parts = div(-17, 5);
    printf("%llu %llu %g %d %d %ld\n", (unsigned long long)(wide / 1000000000000037u),
           (unsigned long long)(wide % 1000003), (double)wide, parts.quot, parts.rem, labs(-9));
    random_numbers();
}
