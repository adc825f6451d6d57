// Has enough events and output to fill several frames of a recording, and exits with 7.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t locks[3];

static void *work(void *self)
{
    for (int round = 0; round < 10000; round++) {
        pthread_mutex_lock(&locks[round % 3]);
        if (round % 500 == 0)
            sched_yield();
        pthread_mutex_unlock(&locks[round % 3]);
    }
    return self;
}

int main(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (int line = 0; line < 20000; line++)
        printf("line %d\n", line);
    return 7;
}
