// The threads that wait for the program's clock.
#include "kernel/timers.h"

static RUN_STATE struct thread *timers; // by deadline
static RUN_STATE uint64_t earliest = NEVER;

uint64_t next_deadline(void)
{
    return rp_peek(earliest);
}

struct thread *first_timer(void)
{
    return timers;
}

static void note_earliest(void)
{
    __atomic_store_n(&earliest, timers ? timers->deadline : NEVER, __ATOMIC_RELAXED);
}

void add_timer(struct thread *thread, uint64_t deadline)
{
    struct thread **link = &timers;
    while (*link && (*link)->deadline <= deadline)
        link = &(*link)->next_timer;
    thread->deadline = deadline;
    thread->next_timer = *link;
    *link = thread;
    note_earliest();
}

void cancel_timer(struct thread *thread)
{
    if (thread->deadline == NEVER)
        return;
    struct thread **link = &timers;
    while (*link != thread)
        link = &(*link)->next_timer;
    *link = thread->next_timer;
    thread->deadline = NEVER;
    note_earliest();
}
