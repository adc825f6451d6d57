// On two CPUs, one thread is often in the run queue while the idle CPU wakes up for another.
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int finished;

static void *finish(void *unused)
{
    finished++;
    return unused;
}

int main(void)
{
    for (int round = 1; round <= 4; round++) {
        pthread_t threads[2];
        usleep(2000);
        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, finish, NULL);
        while (finished < 2 * round)
            ;
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
    }
}
