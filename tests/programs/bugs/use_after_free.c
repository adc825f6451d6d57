// Use after free: a reader keeps a cache entry past the lock, while another thread evicts it.
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

struct entry {
    char key[32];
    int value;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *cached;

static void *look_up(void *unused)
{
    pthread_mutex_lock(&lock);
    struct entry *entry = cached;
#ifdef FIXED
    int value = entry ? entry->value : 42;
    pthread_mutex_unlock(&lock);
#else
    pthread_mutex_unlock(&lock);
    int value = entry ? entry->value : 42; // deliberate race
#endif
    assert(value == 42);
    return unused;
}

static void *evict(void *unused)
{
    pthread_mutex_lock(&lock);
    cached->value = -1; // poison, so that a late reader notices with any allocator
    free(cached);
    cached = NULL;
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    cached = calloc(1, sizeof *cached);
    cached->value = 42;
    pthread_create(&threads[0], NULL, look_up, NULL);
    pthread_create(&threads[1], NULL, evict, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
