// Four threads leave a barrier together, and each exits with its own number.
#include <pthread.h>
#include <unistd.h>

static pthread_barrier_t start;

static void *leave(void *id)
{
    pthread_barrier_wait(&start);
    _exit((long)id);
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&start, 0, 4);
    for (long i = 1; i <= 4; i++)
        pthread_create(&thread, 0, leave, (void *)i);
    pthread_join(thread, 0);
}
