// The program's clock, and the threads that wait for it.
#include "kernel.h"

static RUN_STATE struct thread *timers; // by deadline
static RUN_STATE uint64_t earliest = NEVER;
static uint64_t latest_reading;

uint64_t monotonic_ns(struct thread *self)
{
    if (launch.seeded_scheduler)
        return virtual_clock_ns();
    uint64_t now = rp_replaying() ? 0 : host_clock_ns();
    rp_input(self->cpu->order, &now, sizeof now);
    return latest_reading = max(latest_reading, now); // the host's cores may disagree a little
}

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

void expire_timers(uint64_t now_ns)
{
    while (earliest <= now_ns && timers) {
        struct thread *thread = timers;
        cancel_timer(thread);
        if (thread->queue)
            dequeue(thread);
        thread->timed_out = true;
        make_runnable(thread);
    }
}
