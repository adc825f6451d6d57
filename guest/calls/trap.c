// What every hook and every call does first: it is a step for the scheduler.
#include "calls/trap.h"

#include "calls/bounds.h"
#include "calls/signals.h"
#include "calls/sync.h"
#include "calls/syscall.h"
#include "kernel/lines.h"
#include "kernel/parallel.h"

_Noreturn void leave_entry(const struct frame *frame); // in trap.S

INLINED void end_hook(struct thread *self, uint32_t hook, int64_t budget)
{
    self->block->budget = budget;
    if (rp_rarely(self->has_signal)) // nothing may come between a hook and its access
        deliver_signal(self, hook == RP_HOOK_POLL);
}

INLINED void make_call(struct thread *self, bool expects_checks)
{
    struct frame *frame = self->frame;
    uint64_t number = frame->rax, flags = frame->rdx;
    frame->rax = rp_is_sync(number)     ? synchronise(self, expects_checks)
                 : is_heap_call(number) ? heap_call(self)
                                        : system_call(self);
    if (rp_rarely(scheduler.after_call))
        scheduler.after_call(self);
    recall_stack(self);
    if (rp_rarely(self->has_signal))
        deliver_signal(self, !(rp_is_sync(number) && flags & RP_INTERNAL));
}

static int64_t scheduled_step(struct thread *self, uint32_t hook, uint64_t address)
{
    int64_t budget = scheduler.step(self, hook, address);
    if (settings.checks & CHECK_HEAP)
        check_step_bounds(self, hook, address);
    return budget;
}

RP_INLINE void serve(struct thread *self, typeof(scheduler.step) step)
{
    uint32_t hook = self->block->hook;
    note_entry(self, self->frame->rip - 2);
    if (hook) {
        self->block->hook = 0;
        end_hook(self, hook, step(self, hook, self->block->address));
    } else {
        step(self, 0, 0);
        make_call(self, false);
    }
}

OUTLINED void on_syscall(struct thread *self)
{
    serve(self, scheduled_step);
}

// By name the parallel scheduler's step is inlined, and the lock path stays one function.
HOT ONE_WAY void on_entry(struct thread *self)
{
    if (scheduler.step == parallel_step)
        serve(self, parallel_step);
    else
        on_syscall(self);
    leave_entry(self->frame);
}
