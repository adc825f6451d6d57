// Three threads add to a counter with no lock. A deliberate race. Further arguments are printed.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int counter;
static int rounds;

static void *add(void *unused)
{
    for (int i = 0; i < rounds; i++)
        counter++;
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t threads[3];
    rounds = count > 1 ? atoi(arguments[1]) : 10;
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, add, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("lost %d\n", 3 * rounds - counter);
    for (int i = 2; i < count; i++)
        printf("said %s\n", arguments[i]);
}
