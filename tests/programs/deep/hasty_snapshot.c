// A snapshot of two counters, which reads both until two passes in a row agree.
// The bug: after five passes it settles for the last, which may be torn.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#define UPDATES 3
#define MOST_PASSES 5

static atomic_int sent, acknowledged;

struct view {
    int sent, acknowledged;
};

static struct view collect(void)
{
    struct view view;
    view.sent = sent;
    view.acknowledged = acknowledged;
    return view;
}

static struct view snapshot(void)
{
    struct view last = collect();
    for (int passes = 2;; passes++) {
        struct view view = collect();
        if (view.sent == last.sent && view.acknowledged == last.acknowledged)
            return view;
#ifndef FIXED
        if (passes == MOST_PASSES)
            return view;
#endif
        last = view;
    }
}

static void *send(void *unused)
{
    for (int i = 0; i < UPDATES; i++)
        sent++;
    return unused;
}

static void *acknowledge(void *unused)
{
    for (int i = 0; i < UPDATES; i++)
        acknowledged = sent;
    return unused;
}

static void *monitor(void *unused)
{
    struct view view = snapshot();
    assert(view.acknowledged <= view.sent);
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    pthread_create(&threads[0], NULL, send, NULL);
    pthread_create(&threads[1], NULL, acknowledge, NULL);
    pthread_create(&threads[2], NULL, monitor, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}
