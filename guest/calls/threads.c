// The life of a thread after its creation: start, exit, join and detach.
#include "calls/threads.h"

#include "calls/misuse.h"
#include "calls/signals.h"
#include "kernel/dispatch.h"
#include "kernel/log.h"
#include "kernel/objects.h"

static int join(struct thread *self, struct thread *thread)
{
    if (thread == self)
        return -EDEADLK;
    if (thread->detached || thread->joined)
        return -EINVAL;
    thread->joined = true;
    self->awaited_object = NULL;
    int error = 0;
    if (thread->state != THREAD_ENDED)
        error = wait_or_interrupt(self, &thread->joiner, NEVER, MUST_RESTART | MAY_CANCEL);
    thread->joined = false;
    if (error)
        return error;
    self->frame->rdx = thread->value;
    thread->state = THREAD_FREE;
    if (scheduler.after_join)
        scheduler.after_join();
    return 0;
}

static int operate(struct thread *self, enum rp_sync operation, struct thread *thread)
{
    if (!thread)
        return -ESRCH;
    if (operation == RP_SYNC_JOIN)
        return join(self, thread);
    if (operation == RP_SYNC_START ? thread->state != THREAD_NEW
                                   : thread->detached || thread->joined)
        return -EINVAL;
    if (operation == RP_SYNC_START)
        make_runnable(thread);
    else if (thread->state == THREAD_ENDED)
        thread->state = THREAD_FREE;
    else
        thread->detached = true;
    return 0;
}

// Nobody can reuse the slot, and with it this kernel stack, before the switch releases the kernel.
static void exit_thread(struct thread *self, uint64_t value)
{
    log_sync(self, &kernel_clock, RP_SYNC_THREAD_EXIT, self->id, 0, RP_NONE);
    if (live_threads == 1)
        return;
    live_threads--;
    pass_on_signals(self, UINT64_MAX);
    self->value = value;
    self->state = self->detached ? THREAD_FREE : THREAD_ENDED;
    wake_one(&self->joiner);
    leave_cpu(self, REASON_EXIT);
    panic("thread # ran after its end", self->id);
}

// With the kernel's stripe, which it lets go of meanwhile.
static void prepare_start(struct thread *self, const struct thread *thread)
{
    bool is_first_in_slot = thread && thread->id == (uint64_t)(thread - threads);
    if (!thread || thread->state != THREAD_NEW || is_first_in_slot)
        return;
    unlock_kernel(self);
    renew_stack(self, thread);
    lock_kernel(self);
}

int64_t thread_operation(struct thread *self, enum rp_sync operation, uint64_t id, uint64_t value)
{
    int result = 0;
    if (is_checking(CHECK_SYNC) && (operation == RP_SYNC_JOIN || operation == RP_SYNC_DETACH))
        check_joinable(self, operation, id);
    lock_kernel(self);
    if (operation == RP_SYNC_START)
        prepare_start(self, find_thread(id));
    if (operation == RP_SYNC_THREAD_EXIT) {
        exit_thread(self, value);
    } else {
        result = operate(self, operation, find_thread(id));
        log_sync(self, &kernel_clock, operation, id, result, RP_NONE);
    }
    unlock_kernel(self);
    return result;
}
