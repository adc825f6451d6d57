// A sleep in place of a join: it fails only if the worker is held up for longer than the sleep.
#include <assert.h>
#include <pthread.h>
#include <unistd.h>

static int result;

static void *work(void *unused)
{
    result = 42;
    return unused;
}

int main(void)
{
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
#ifdef FIXED
    pthread_join(worker, NULL);
#else
    pthread_detach(worker);
    usleep(1000);
#endif
    assert(result == 42); // deliberate race, unless FIXED
    return 0;
}
