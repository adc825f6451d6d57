// Writes more than a pipe holds to both streams, and exits at once, with a child still running.
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    if (!fork())
        for (;;)
            continue;
    static char buffer[1 << 16];
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
    for (int i = 0; i < 300000; i++) {
        putc_unlocked(i, stdout);
        putc_unlocked(~i, stderr);
    }
    return 7;
}
