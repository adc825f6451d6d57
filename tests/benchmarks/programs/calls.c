// Two threads make as many system calls in all as the argument says, each of which is an event.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

int first;
static long rounds;

static long call(long round)
{
    long sum = round + getpid();
    return sum % 7;
}

static void *work(void *unused)
{
    long total = 0;
    for (long round = 0; round < rounds; round++)
        total += call(round);
    return (void *)total;
}

int main(int count, char **words)
{
    pthread_t other;
    first = 1;
    rounds = atol(words[1]) / 2;
    pthread_create(&other, NULL, work, NULL);
    work(NULL);
    pthread_join(other, NULL);
}
