// Makes the kernel calls that its arguments spell. After each "|", another thread takes over.
//   wFD,SIZE  rFD,SIZE  oPATH  xFD (close)  cCLOCK  eSIZE  sMICROSECONDS (sleep)
// In a path, "~" stands for NUL. "O" opens a path that cannot be read.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WRITE = 3,
    READ,
    OPEN,
    CLOSE,
    CLOCK = 8,
    ENTROPY
};

// Without libc, which would turn one large request into several.
static void call(long number, long a, long b, long c)
{
    register long none __asm__("r10") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number), "+d"(c)
                     : "D"(a), "S"(b), "r"(none)
                     : "rcx", "r11", "memory");
}

static void open_path(char *path)
{
    long length = strlen(path);
    for (long at = 0; at < length; at++)
        path[at] = path[at] == '~' ? 0 : path[at];
    call(OPEN, (long)path, length, 0);
}

static void *make_requests(void *first)
{
    char buffer[4096] = {0};
    for (char **word = first; *word && **word != '|'; word++) {
        char *rest, letter = **word;
        long number = strtol(*word + 1, &rest, 10);
        if (letter == 'w' || letter == 'r')
            call(letter == 'w' ? WRITE : READ, number, (long)buffer, atol(rest + 1));
        else if (letter == 'o')
            open_path(*word + 1);
        else if (letter == 'O')
            call(OPEN, 0, 8, 0);
        else if (letter == 'e')
            call(ENTROPY, (long)buffer, number, 0);
        else if (letter == 's')
            usleep(number);
        else
            call(letter == 'c' ? CLOCK : CLOSE, number, 0, 0);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[8];
    int count = 0;
    for (int at = 1; at < argc; at++) {
        if (argv[at][0] != '|')
            continue;
        if (pthread_create(&threads[count], NULL, make_requests, &argv[at + 1]) == 0)
            count++;
        else
            make_requests(&argv[at + 1]);
    }
    make_requests(&argv[1]);
    while (count--)
        pthread_join(threads[count], NULL);
}
