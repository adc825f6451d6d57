// Thread N adds N to a tally five times under a mutex, and then a wrong assertion fails.
#include <assert.h>
#include <pthread.h>

static pthread_mutex_t mutex;
int tally, additions, untouched[100000];
_Thread_local int own;

static __attribute__((noinline)) void add(int amount)
{
    pthread_mutex_lock(&mutex); // locks
    tally += amount;
    additions++;
    own += amount;
    pthread_mutex_unlock(&mutex);
}

static void *work(void *amount)
{
    for (int i = 0; i < 5; i++)
        add((long)amount); // adds
    return 0;
}

int main(void)
{
    pthread_t threads[2];
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], 0, work, (void *)(i + 1));
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], 0);
    int total = tally;   // totals
    assert(total == 16); // fails
}
