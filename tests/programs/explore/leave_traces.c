// Prints and then changes every kind of state that a reset between schedules has to restore.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

int preset = 7, zeroed[99999];
_Thread_local int own = 3;
pthread_mutex_t lock;

void *leave_traces(void *unused)
{
    volatile char stack[20000];
    unsigned entropy;
    char *heap = malloc(200000), letter;
    getentropy(&entropy, sizeof entropy);
    int file = open("data", O_RDONLY);
    read(file, &letter, 1);
    printf("%d %d %d %d %d %p %u %d %c %d %d %lu\n", stack[0]++, heap[150000]++, preset++,
           zeroed[50000]++, own++, heap, entropy, file, letter, getchar(),
           pthread_mutex_trylock(&lock), pthread_self());
    return unused;
}

void *pass_time(void *unused)
{
    sleep(100);
    return unused;
}

int main(void)
{
    pthread_t a, b;
    pthread_create(&a, NULL, leave_traces, NULL);
    pthread_create(&b, NULL, pass_time, NULL);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
    printf("%ld\n", time(NULL));
}
