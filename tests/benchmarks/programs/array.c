// Two threads add up one array on the heap, so that nearly every step is an access to a block.
#include <pthread.h>
#include <stdlib.h>

enum {
    LENGTH = 2000
};

static void *add_up(void *array)
{
    long sum = 0;
    for (int index = 0; index < LENGTH; index++)
        sum += ((int *)array)[index];
    return (void *)sum;
}

int main(void)
{
    pthread_t thread;
    int *array = calloc(LENGTH, sizeof *array);
    pthread_create(&thread, NULL, add_up, array);
    add_up(array);
    pthread_join(thread, NULL);
    free(array);
}
