// Five threads take turns by spinning, so on fewer CPUs only preemption lets them finish.
#include <pthread.h>
#include <stdatomic.h>

static atomic_long turn;

static void *spin(void *id)
{
    for (long round = 0; round < 4; round++) {
        while (turn != round * 5 + (long)id) {
        }
        turn++;
    }
    return 0;
}

int main(void)
{
    pthread_t threads[5];
    for (long i = 0; i < 5; i++)
        pthread_create(&threads[i], 0, spin, (void *)i);
    for (long i = 0; i < 5; i++)
        pthread_join(threads[i], 0);
}
