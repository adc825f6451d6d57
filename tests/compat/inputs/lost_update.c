// Atomicity: two unlocked increments can read the same value, and one of them is lost.
#include <assert.h>
#include <pthread.h>

static int hits;
#ifdef FIXED
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
#endif

static void *count_hit(void *unused)
{
#ifdef FIXED
    pthread_mutex_lock(&lock);
    hits++;
    pthread_mutex_unlock(&lock);
#else
    hits++; // deliberate race
#endif
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, count_hit, NULL);
    pthread_create(&threads[1], NULL, count_hit, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(hits == 2);
    return 0;
}
