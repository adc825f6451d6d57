// A thread reads a setting too early, and fails only after a long loop over other shared data.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_int limit, work;

static void *count(void *unused)
{
    int seen = limit;
    for (int i = 0; i < 2000; i++)
        work++;
    assert(seen == 8);
    return unused;
}

static void *configure(void *unused)
{
    limit = 8;
    work++;
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, count, NULL);
    pthread_create(&threads[1], NULL, configure, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}
