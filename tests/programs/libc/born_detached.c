// Creates detached threads that detach themselves again and end at once.
#include <assert.h>
#include <pthread.h>

static void *leave(void *unused)
{
    pthread_detach(pthread_self());
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_attr_t detached;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    for (int i = 0; i < 200; i++)
        assert(pthread_create(&thread, &detached, leave, NULL) == 0);
}
