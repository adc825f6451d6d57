// A thread runs the statement DETOUR, which -D gives, only if sched_yield fails.
#include <pthread.h>
#include <sched.h>

static pthread_barrier_t never;

static void *work(void *unused)
{
    if (sched_yield()) // yields
        DETOUR;
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&never, 0, 2);
    pthread_create(&thread, 0, work, 0);
    pthread_join(thread, 0);
}
