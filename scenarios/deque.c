// A work-stealing deque after Chase and Lev: the owner works at the bottom, thieves at the top.
// A task is a node of a binary tree, and each must run exactly once. All atomics are sequentially
// consistent, which the race for the last task depends on.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

enum {
    WORKERS = 4,
    TASKS = 511,
    CAPACITY = 16,
    NONE = 0
};

static struct deque {
    atomic_int top, bottom;
    atomic_int tasks[CAPACITY];
} deques[WORKERS];
static atomic_int unfinished = TASKS;
static int runs[1 + TASKS];

static void push(struct deque *own, int task)
{
    int bottom = atomic_load(&own->bottom);
    assert(bottom - atomic_load(&own->top) < CAPACITY); // at most one task per level, plus one
    atomic_store(&own->tasks[bottom % CAPACITY], task);
    atomic_store(&own->bottom, bottom + 1);
}

static int pop(struct deque *own)
{
    int last = atomic_fetch_sub(&own->bottom, 1) - 1; // claim it first, then look for thieves
    int top = atomic_load(&own->top);
    if (top < last)
        return atomic_load(&own->tasks[last % CAPACITY]);

    int task = NONE;
    if (top == last && atomic_compare_exchange_strong(&own->top, &top, top + 1))
        task = atomic_load(&own->tasks[last % CAPACITY]);
    atomic_store(&own->bottom, last + 1);
    return task;
}

static int steal(struct deque *victim)
{
    int top = atomic_load(&victim->top);
    if (top >= atomic_load(&victim->bottom))
        return NONE;
    int task = atomic_load(&victim->tasks[top % CAPACITY]);
    return atomic_compare_exchange_strong(&victim->top, &top, top + 1) ? task : NONE;
}

static void run(struct deque *own, int task)
{
    runs[task]++;
    for (int child = 2 * task; child <= 2 * task + 1 && child <= TASKS; child++)
        push(own, child);
    atomic_fetch_sub(&unfinished, 1);
}

static void *work(void *id)
{
    int self = (intptr_t)id;
    while (atomic_load(&unfinished) > 0) {
        int task = pop(&deques[self]);
        for (int i = 1; task == NONE && i < WORKERS; i++)
            task = steal(&deques[(self + i) % WORKERS]);
        if (task == NONE)
            sched_yield();
        else
            run(&deques[self], task);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[WORKERS];
    push(&deques[0], 1);
    for (intptr_t i = 0; i < WORKERS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);

    int ran_once = 0;
    for (int task = 1; task <= TASKS; task++)
        ran_once += runs[task] == 1;
    printf("%d of %d tasks ran exactly once\n", ran_once, TASKS);
    return 0;
}
