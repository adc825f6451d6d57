// Prints data.txt, stdin and its arguments, and on stderr the time in thousands of seconds.
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv)
{
    FILE *file = fopen("data.txt", "r");
    for (int c; file && (c = fgetc(file)) != EOF;)
        putchar(c);
    for (int c; (c = getchar()) != EOF;)
        putchar(c);
    for (int i = 1; i < argc; i++)
        printf("<%s>", argv[i]);
    fprintf(stderr, "%ld", time(NULL) / 1000);
    return 0;
}
