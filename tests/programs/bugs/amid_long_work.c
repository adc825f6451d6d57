// Order, amid thousands of irrelevant steps: a summary is marked valid just before it is stored,
// and another thread looks at it once, in the middle of work of its own.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    CELLS = 1000
};

static int cells[2][CELLS], summary;
static atomic_bool summary_valid;

static int churn(int *row)
{
    for (int i = 1; i < CELLS; i++)
        row[i] = row[i - 1] + 1;
    return row[CELLS - 1];
}

static void *summarise(void *unused)
{
    int last = churn(cells[0]);
#ifdef FIXED
    summary = last;
    atomic_store(&summary_valid, true);
#else
    atomic_store(&summary_valid, true);
    summary = last; // deliberate race
#endif
    churn(cells[0]);
    return unused;
}

static void *compare(void *unused)
{
    churn(cells[1]);
    int last = churn(cells[1]);
    if (atomic_load(&summary_valid))
        assert(summary == last);
    churn(cells[1]);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, summarise, NULL);
    pthread_create(&threads[1], NULL, compare, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
