/* C as it was once written, with globals that are named like libc's functions. */
#include <malloc.h>

int read, write, time, index, y1;
int read;

strnlen(text, limit) char *text;
{
    return -1;
}

void main()
{
    char *text = malloc(3);
    write = strnlen(text, 3);
    strcpy(text, "ok");
    printf("%.2s", write == -1 ? text : "no");
}
