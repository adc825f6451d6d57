// One thread clears a limit that another has set, and an assertion fails much later.
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

int limit, untouched[100000];
_Thread_local int own;

// clang-format off
static int doubled(int value) { return 2 * value; } // doubles
// clang-format on

static void *tidy(void *unused)
{
    own = 7;
    int closed = close(99);     // closes
    int kept = doubled(own);    // calls
    limit = kept + closed - 13; // clears
    return unused;
}

int main(void)
{
    pthread_t thread;
    for (int i = 1; i <= 50; i++)
        limit = i; // sets
    pthread_create(&thread, 0, tidy, 0);
    pthread_join(thread, 0); // joins
    int spare = 0;
    for (int i = 0; i < 100000; i++)
        spare += 2;
    assert(limit > 0); // fails
}
