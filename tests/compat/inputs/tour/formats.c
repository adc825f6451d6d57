// The printf, scanf and strtol families, floating point included.
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void print_clipped(const char *format, ...)
{
    char buffer[12];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(buffer, sizeof buffer, format, arguments);
    va_end(arguments);
    printf("[%s] of %d\n", buffer, length);
}

static void printing(void)
{
    printf("[%5d] [%-5d] [%05d] [%+d] [% d] [%.3d] [%*d]\n", 42, 42, -42, 42, 42, 7, 4, 1);
    printf("%#x %#o %X %hhd %hu %zu %%\n", 255u, 8u, 0xbeefu, (char)-3, (short)-1, sizeof(long));
    printf("%ld %llu %" PRIx64 "\n", LONG_MIN, ULLONG_MAX, UINT64_C(1) << 63);
    printf("[%8s] [%-8s] [%.2s] [%c]\n", "right", "left", "clipped", 'c');
    printf("%f %.0f %.0f %10.3f %e %G\n", 1.0 / 3, 0.5, 1.5, -2.71828, 6.02e23, 1e-10);
    printf("%g %g %.17g %a %g %g\n", 100000.0, 1000000.0, 0.1, 1.75, DBL_MAX, -0.0);
    printf("%f %F %.20Lf %Le\n", INFINITY, NAN, 1.0L / 7, 1e100L);
    print_clipped("%s %d %.1f", "rather long", 12345, 2.5);

    char line[32];
    sprintf(line, "%03d:%s", 7, "sprintf");
    puts(line);
    fputs("fputs", stdout);
    putchar(' ');
    fwrite("fwrite\n", 1, 7, stdout);
    fflush(stdout);
    fprintf(stderr, "stderr is another stream\n");
}

static void scanning(void)
{
    int decimal, any_base, used;
    unsigned hex;
    float single;
    double real;
    long double extended;
    char word[8], letters[8], last;
    int count = sscanf(" -12 ff 017 1.5e3 0x1.8p1 0.1", "%d %x %i %f %lf %Lf", &decimal, &hex,
                       &any_base, &single, &real, &extended);
    printf("%d: %d %u %d %g %g %.21Lg\n", count, decimal, hex, any_base, single, real, extended);
    count = sscanf("skip overlong abc9", "%*s %4s%*s %7[a-z]%c%n", word, letters, &last, &used);
    printf("%d: %s %s %c %d\n", count, word, letters, last, used);
    printf("%d %d\n", sscanf("x", "%d", &decimal), sscanf(" ", "%d", &decimal));
}

static void converting(void)
{
    const char *texts[] = {"  42 left", "-0x1F", "0755", "99999999999999999999", "1e-2x", "none"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        char *integer_end, *real_end;
        errno = 0;
        long integer = strtol(texts[i], &integer_end, 0);
        int overflowed = errno == ERANGE;
        double real = strtod(texts[i], &real_end);
        printf("%ld [%s] %d, %g [%s]\n", integer, integer_end, overflowed, real, real_end);
    }
    printf("%d %ld %g %llu\n", atoi("12a"), atol("-5"), atof(".25"), strtoull("zz", NULL, 36));
}

void tour_formats(void)
{
    printing();
    scanning();
    converting();
}
