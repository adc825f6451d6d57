// Reading and writing one character under a stream's lock.
#include "runtime.h"
#include "stdio_impl.h"

int fgetc(FILE *stream)
{
    FLOCK(stream);
    int c = getc_unlocked(stream);
    FUNLOCK(stream);
    return c;
}

int fputc(int c, FILE *stream)
{
    FLOCK(stream);
    c = putc_unlocked(c, stream);
    FUNLOCK(stream);
    return c;
}

ALIAS(getc, fgetc);
ALIAS(putc, fputc);

int getchar(void)
{
    return fgetc(stdin);
}

int putchar(int c)
{
    return fputc(c, stdout);
}
