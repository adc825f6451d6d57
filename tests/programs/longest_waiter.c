// Signals a condition with three waiters, round after round, and prints . if the longest waiter
// woke and x if another did. Only the last round relies on that, which POSIX does not promise.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>

enum {
    WAITERS = 3,
    ROUNDS = 12
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t called = PTHREAD_COND_INITIALIZER, all_wait = PTHREAD_COND_INITIALIZER;
static unsigned long tickets, waiting, woken; // the last two have a bit for each ticket

static void *wait_again_and_again(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        unsigned long ticket = 1ul << tickets++;
        waiting |= ticket;
        pthread_cond_signal(&all_wait);
        pthread_cond_wait(&called, &lock);
        woken = ticket;
    }
    return unused;
}

static void await_tickets(unsigned long count)
{
    while (tickets < count)
        pthread_cond_wait(&all_wait, &lock);
}

int main(void)
{
    pthread_t thread;
    for (int index = 0; index < WAITERS; index++)
        pthread_create(&thread, NULL, wait_again_and_again, NULL);
    pthread_mutex_lock(&lock);
    await_tickets(WAITERS);
    for (int round = 1; round <= ROUNDS; round++) {
        unsigned long longest = waiting & -waiting;
        pthread_cond_signal(&called);
        await_tickets(WAITERS + round);
        waiting &= ~woken;
        putchar(woken == longest ? '.' : 'x');
        fflush(stdout);
        assert(round < ROUNDS || woken == longest);
    }
}
