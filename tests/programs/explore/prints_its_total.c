// Prints as many x as its argument says, and then a total from which an update may be lost.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int total;

static void *add(void *unused)
{
    total++; // a deliberate race
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], 0, add, 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], 0);
    size_t size = atoi(argv[argc - 1]);
    fwrite(memset(malloc(size), 'x', size), 1, size, stdout);
    fflush(stdout);
    printf("\r\ntotal %d\n", total);
}
