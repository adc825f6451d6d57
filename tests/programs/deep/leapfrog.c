// Two nodes keep logical clocks, and each moves past the other's whenever it is not ahead.
// The bug: the log has room for fewer ticks than there are if the two take strict turns.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#define EXCHANGES 5
#ifdef FIXED
#define LATEST (2 * EXCHANGES)
#else
#define LATEST (2 * EXCHANGES - 1)
#endif

static atomic_int clocks[2];

static void *exchange(void *argument)
{
    long node = (long)argument;
    for (int i = 0; i < EXCHANGES; i++) {
        int remote = clocks[1 - node];
        if (remote >= clocks[node])
            clocks[node] = remote + 1;
    }
    return NULL;
}

static void *log_clocks(void *unused)
{
    for (int node = 0; node < 2; node++)
        assert(clocks[node] <= LATEST);
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, i < 2 ? exchange : log_clocks, (void *)i);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}
