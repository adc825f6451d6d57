// A reused argument: main changes the variable that it passed before the thread has read it.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    THREADS = 2
};

static atomic_int visits[THREADS];

static void *visit(void *id)
{
    atomic_fetch_add(&visits[*(int *)id], 1);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    int ids[THREADS];
    for (int i = 0; i < THREADS; i++) {
#ifdef FIXED
        int *id = &ids[i];
#else
        int *id = &ids[0];
#endif
        *id = i; // deliberate race, unless FIXED
        pthread_create(&threads[i], NULL, visit, id);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert(atomic_load(&visits[0]) == 1);
    return 0;
}
