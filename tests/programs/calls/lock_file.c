// Two threads each take a lock by making a file, but look whether it is there as a separate step.
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static void *take(void *unused)
{
    if (access("lock", F_OK) == 0)
        return NULL;
    return open("lock", O_CREAT | O_WRONLY | EXCLUSIVE, 0600) < 0 ? NULL : "taken";
}

int main(void)
{
    pthread_t threads[2];
    void *taken[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, take, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], &taken[i]);
    assert(!taken[0] || !taken[1]);
}
