// Publication before data: the flag goes up before the message is written.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static int message;
static atomic_bool published;

static void *publish(void *unused)
{
#ifdef FIXED
    message = 42;
    atomic_store_explicit(&published, true, memory_order_release);
#else
    atomic_store_explicit(&published, true, memory_order_release);
    message = 42; // deliberate race
#endif
    return unused;
}

static void *look(void *unused)
{
    if (atomic_load_explicit(&published, memory_order_acquire))
        assert(message == 42);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, publish, NULL);
    pthread_create(&threads[1], NULL, look, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
