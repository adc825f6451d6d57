// One reader among 3 writers: it fails only between the two stores of whichever writer is first,
// before any other has made its second.
#include <assert.h>
#include <pthread.h>

#ifndef WRITERS
#define WRITERS 3
#endif

static int has_name, has_address;
#ifdef FIXED
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
#define LOCK() pthread_mutex_lock(&lock)
#define UNLOCK() pthread_mutex_unlock(&lock)
#else // deliberate races on both variables
#define LOCK()
#define UNLOCK()
#endif

static void *writer(void *unused)
{
    LOCK();
    has_name = 1;
    has_address = 1;
    UNLOCK();
    return unused;
}

static void *reader(void *unused)
{
    LOCK();
    if (has_name)
        assert(has_address);
    UNLOCK();
    return unused;
}

int main(void)
{
    pthread_t threads[WRITERS + 1];
    for (int i = 0; i <= WRITERS; i++)
        pthread_create(&threads[i], NULL, i < WRITERS ? writer : reader, NULL);
    for (int i = 0; i <= WRITERS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
