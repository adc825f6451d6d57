// A seqlock: one writer never waits, and readers retry until they get an undisturbed snapshot.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    READERS = 3,
    UPDATES = 200,
    SNAPSHOTS = 200
};

struct powers {
    long n, square, cube;
};

static atomic_uint sequence;        // odd while an update is under way
static atomic_long n, square, cube; // atomic, because readers overlap the writer by design

static void update(long value)
{
    atomic_fetch_add(&sequence, 1);
    atomic_store(&n, value);
    atomic_store(&square, value * value);
    atomic_store(&cube, value * value * value);
    atomic_fetch_add(&sequence, 1);
}

static struct powers snapshot(void)
{
    for (;;) {
        unsigned before = atomic_load(&sequence);
        struct powers seen = {atomic_load(&n), atomic_load(&square), atomic_load(&cube)};
        if (before % 2 == 0 && atomic_load(&sequence) == before)
            return seen;
        sched_yield();
    }
}

static void *reader(void *unused)
{
    for (int i = 0; i < SNAPSHOTS; i++) {
        struct powers seen = snapshot();
        assert(seen.square == seen.n * seen.n && seen.cube == seen.square * seen.n);
    }
    return unused;
}

int main(void)
{
    pthread_t readers[READERS];
    for (int i = 0; i < READERS; i++)
        pthread_create(&readers[i], NULL, reader, NULL);
    for (long value = 1; value <= UPDATES; value++)
        update(value);
    for (int i = 0; i < READERS; i++)
        pthread_join(readers[i], NULL);

    struct powers last = snapshot();
    printf("last snapshot: %ld %ld %ld\n", last.n, last.square, last.cube);
    return 0;
}
