// The wrong mode of a lock: two threads append under a read lock, and can pick the same slot.
#include <assert.h>
#include <pthread.h>
#include <stdint.h>

enum {
    THREADS = 3
};

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static int members[THREADS], member_count;

static void *enrol(void *id)
{
#ifdef FIXED
    pthread_rwlock_wrlock(&lock);
#else
    pthread_rwlock_rdlock(&lock);
#endif
    int slot = member_count; // deliberate races on both, unless FIXED
    members[slot] = 1 << (intptr_t)id;
    member_count = slot + 1;
    pthread_rwlock_unlock(&lock);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, enrol, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert(members[0] + members[1] + members[2] == 7);
    return 0;
}
