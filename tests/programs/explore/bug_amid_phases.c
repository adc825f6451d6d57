// One preemption loses an update of `tally`. The threaded phases around that are harmless.
#include <assert.h>
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int sum, tally;

static void *harmless(void *unused)
{
    for (int i = 0; i < 40; i++) {
        pthread_mutex_lock(&lock);
        sum += i;
        pthread_mutex_unlock(&lock);
        if (NAPS && i % 8 == 0)
            usleep(50);
    }
    return unused;
}

static void *harmful(void *unused)
{
    harmless(NULL);
    tally++; // deliberate race
    return harmless(unused);
}

static void in_threads(void *(*work)(void *), int times)
{
    pthread_t threads[4];
    while (times--) {
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, work, NULL);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }
}

int main(void)
{
    in_threads(harmless, 6);
    in_threads(harmful, 1);
    in_threads(harmless, 3);
    assert(tally == 4);
}
