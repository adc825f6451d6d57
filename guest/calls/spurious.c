// Each spurious event is a choice. A thread gets only a few, so a loop that retries comes to an
// end.
#include "calls/spurious.h"

#include "calls/signals.h"
#include "kernel/access.h"
#include "kernel/dispatch.h"

#define MOST_FOR_A_THREAD 2

RUN_STATE uint64_t spurious_count;

static bool is_chosen(struct thread *self)
{
    if (self->spurious_count == MOST_FOR_A_THREAD || !scheduler.choose(self, CHOICE_SPURIOUS, 2, 0))
        return false;
    self->spurious_count++;
    spurious_count++;
    return true;
}

// To wake at once and run later is the same to the program as to wake later. A wait that is
// cancelled or whose time is up has to say so.
bool wakes_spuriously(struct thread *self, uint64_t deadline)
{
    if (!is_checking(CHECK_SPURIOUS) || is_cancelled(self) ||
        (deadline != NEVER && deadline <= scheduler.now_ns(self)) || !is_chosen(self))
        return false;
    struct thread *first = run_queue.first;
    make_runnable(self);
    for (struct thread *other = first; other && other != self; other = run_queue.first) {
        dequeue(other); // so that going on at once takes no preemption
        enqueue(&run_queue, other);
    }
    leave_cpu(self, REASON_BLOCK);
    notice_signals(self);
    return true;
}

OUTLINED void tempt_swap(struct thread *self, uint32_t hook, uint64_t address)
{
    if (self->block->manner & RP_MANNER_WEAK && will_swap(self, hook, address) && is_chosen(self))
        fail_swap(self);
}
