// A sound program: WORK looks like waiting, but ends long before the watchdog's time is up.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

atomic_int is_cancelled;
long count;

static void *watch(void *unused)
{
    sleep(5);
    abort();
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, watch, NULL);
    for (int i = 0; i < 1000 && !is_cancelled; i++)
        WORK;
}
