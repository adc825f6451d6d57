// Blocking, waking, and switching from one thread to another.
#include "kernel/dispatch.h"

#include "kernel/lines.h"
#include "kernel/log.h"
#include "kernel/scheduler.h"
#include "kernel/switch.h"
#include "kernel/timers.h"

void make_runnable(struct thread *thread)
{
    thread->state = THREAD_RUNNABLE;
    scheduler.make_ready(thread);
}

bool wake_thread(struct thread *thread)
{
    if (!thread)
        return false;
    dequeue(thread);
    cancel_timer(thread);
    make_runnable(thread);
    return true;
}

bool wake_one(struct queue *queue)
{
    return wake_thread(queue->first);
}

bool wake_any(struct thread *self, struct queue *queue)
{
    unsigned count = scheduler.choose ? queue_length(queue) : 0;
    return wake_thread(
        queued_at(queue, count > 1 ? scheduler.choose(self, CHOICE_WAITER, count, 0) : 0));
}

void wake_all(struct queue *queue)
{
    while (wake_one(queue))
        ;
}

void cut_wait_short(struct thread *thread)
{
    cancel_timer(thread);
    if (thread->queue)
        dequeue(thread);
    thread->timed_out = true;
    make_runnable(thread);
}

void expire_timers(uint64_t now_ns)
{
    while (next_deadline() <= now_ns && first_timer())
        cut_wait_short(first_timer());
}

INLINED void load_thread(struct cpu *cpu, struct thread *next)
{
    load_vectors(&next->vectors);
    drop_stack_permits(cpu, next);
    write_msr(MSR_FS_BASE, (uint64_t)next->block);
    cpu->entry->thread = next;
    cpu->entry->kernel_stack = cpu->task.kernel_stack = next->frame + 1;
}

// The kernel's stripe and the token belong to the CPU, and pass to the next thread with it.
void switch_to(struct thread *self, struct thread *next, enum reason reason)
{
    struct cpu *cpu = self->cpu;
    struct thread *idle = &cpu->idle;
    next->cpu = cpu;
    if (next->log == self->log || next == idle) {
        log_switch(self->log, self, next, reason);
    } else {
        if (self != idle)
            log_switch(self->log, self, idle, reason);
        log_switch(next->log, idle, next, REASON_DISPATCH);
    }

    if (self != idle)
        save_vectors(&self->vectors);
    if (next != idle) {
        load_thread(cpu, next);
        notice_signals(next);
    }
    if (next != self)
        switch_stacks(&self->kernel_sp, next->kernel_sp);
}

void leave_cpu(struct thread *self, enum reason reason)
{
    switch_to(self, scheduler.pick(self) ?: &self->cpu->idle, reason);
}

bool block(struct thread *self, struct queue *queue, uint64_t deadline)
{
    self->state = THREAD_BLOCKED;
    self->timed_out = false;
    if (queue)
        enqueue(queue, self);
    if (deadline != NEVER)
        add_timer(self, deadline);
    leave_cpu(self, queue ? REASON_BLOCK : REASON_SLEEP);
    return !self->timed_out;
}

void give_way(struct thread *self, enum reason reason)
{
    if (!run_queue.first)
        return;
    struct thread *next = scheduler.pick(self);
    if (next == self)
        return;
    enqueue(&run_queue, self);
    switch_to(self, next ?: &self->cpu->idle, reason);
}
