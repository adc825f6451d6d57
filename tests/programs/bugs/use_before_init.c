// Order: a worker starts before its configuration is set, and may divide by zero.
#include <assert.h>
#include <pthread.h>

static int batch_size, items = 96;

static void *plan(void *batches)
{
    *(int *)batches = items / batch_size;
    return NULL;
}

int main(void)
{
    pthread_t planner;
    int batches;
#ifdef FIXED
    batch_size = 8;
    pthread_create(&planner, NULL, plan, &batches);
#else
    pthread_create(&planner, NULL, plan, &batches);
    batch_size = 8; // deliberate race
#endif
    pthread_join(planner, NULL);
    assert(batches == 12);
    return 0;
}
