// Order, behind spin loops that never yield: after a handshake, "done" comes before the last reply.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    EXCHANGES = 3
};

static atomic_int asked, answered;
static int verdict;

static void *serve(void *unused)
{
    for (int i = 1; i <= EXCHANGES; i++) {
        while (atomic_load(&asked) < i)
            continue;
        atomic_store(&answered, i);
    }
#ifdef FIXED
    verdict = 1;
    atomic_store(&answered, EXCHANGES + 1);
#else
    atomic_store(&answered, EXCHANGES + 1);
    verdict = 1; // deliberate race
#endif
    return unused;
}

static void *ask(void *unused)
{
    for (int i = 1; i <= EXCHANGES + 1; i++) {
        atomic_store(&asked, i);
        while (atomic_load(&answered) < i)
            continue;
    }
    assert(verdict == 1);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, serve, NULL);
    pthread_create(&threads[1], NULL, ask, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
