// A lost update after thousands of irrelevant steps, which differ in number between the threads.
#include <assert.h>
#include <pthread.h>
#include <stdint.h>

enum {
    THREADS = 2,
    STEPS = 500
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int progress, finished;

static void *work(void *id)
{
    for (int i = 0; i < STEPS * (1 + (intptr_t)id); i++) {
        pthread_mutex_lock(&lock);
        progress++;
        pthread_mutex_unlock(&lock);
    }
#ifdef FIXED
    pthread_mutex_lock(&lock);
    finished++;
    pthread_mutex_unlock(&lock);
#else
    finished++; // deliberate race
#endif
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert(finished == THREADS);
    return 0;
}
