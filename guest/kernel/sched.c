// The run queue, blocking and waking, and idle CPUs.
#include "kernel.h"

#define JITTERS 48
#define IDLE_SPINS 2000

void switch_stacks(void **save, void *load);
void save_vectors(struct vector_state *state);
void load_vectors(const struct vector_state *state);

RUN_STATE struct rp_stripe kernel_stripe;
union rp_clock kernel_clock;
RUN_STATE struct queue run_queue;

static RUN_STATE uint32_t
    busy_cpus; // a bit for each CPU that has a thread, or has been assigned one

void enqueue(struct queue *queue, struct thread *thread)
{
    thread->queue = queue;
    thread->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = thread;
    queue->last = thread;
}

void dequeue(struct thread *thread)
{
    struct queue *queue = thread->queue;
    struct thread *before = NULL;
    for (struct thread *other = queue->first; other != thread; other = other->next)
        before = other;
    *(before ? &before->next : &queue->first) = thread->next;
    if (queue->last == thread)
        queue->last = before;
    thread->queue = NULL;
}

bool all_cpus_idle(void)
{
    return !rp_peek(busy_cpus);
}

// An idle CPU gets the thread at once, by preference the one that still owns its lines.
void make_runnable(struct thread *thread)
{
    thread->state = THREAD_RUNNABLE;
    uint32_t idle = ~busy_cpus % (1u << cpu_count);
    if (!idle || launch.seeded_scheduler) {
        enqueue(&run_queue, thread);
        return;
    }
    struct cpu *cpu = idle >> thread->cpu->index & 1 ? thread->cpu : &cpus[__builtin_ctz(idle)];
    busy_cpus |= 1u << cpu->index;
    // A full barrier: either this CPU sees that one asleep, or that one sees its thread.
    __atomic_exchange_n(&cpu->assigned, thread, __ATOMIC_SEQ_CST);
    if (rp_peek(cpu->napping))
        rp_port_wake(cpu->index);
}

bool wake_one(struct queue *queue)
{
    struct thread *thread = queue->first;
    if (!thread)
        return false;
    dequeue(thread);
    cancel_timer(thread);
    make_runnable(thread);
    return true;
}

void wake_all(struct queue *queue)
{
    while (wake_one(queue))
        ;
}

// The kernel's stripe and the token belong to the CPU, and pass to the next thread with it.
void switch_to(struct thread *self, struct thread *next, enum reason reason)
{
    struct cpu *cpu = self->cpu;
    struct thread *idle = &cpu->idle;
    next->cpu = cpu;
    if (!launch.seeded_scheduler)
        next->log = cpu->order;
    if (next->log == self->log || next == idle) {
        log_switch(self->log, self, next, reason);
    } else {
        if (self != idle)
            log_switch(self->log, self, idle, reason);
        log_switch(next->log, idle, next, REASON_DISPATCH);
    }

    if (self != idle && self->state != THREAD_ENDED && self->state != THREAD_FREE)
        save_vectors(&self->vectors);
    if (next != idle) {
        load_vectors(&next->vectors);
        drop_stack_permits(cpu, next);
        write_msr(MSR_FS_BASE, (uint64_t)next->block);
        cpu->entry->thread = next;
        cpu->entry->kernel_stack = cpu->task.kernel_stack = next->frame + 1;
    }
    if (next != self)
        switch_stacks(&self->kernel_sp, next->kernel_sp);
}

// The context-switch perturbation: the next in the queue runs in its place, or none does.
static OUTLINED struct thread *pass_over(struct thread *self, struct thread *chosen)
{
    struct rp_cpu *log = launch.seeded_scheduler ? chosen->log : self->log;
    struct thread *other = chosen == run_queue.first ? chosen->next : run_queue.first;
    if (!rp_perturbing(log, RP_PERTURB_CONTEXT_SWITCH) || (launch.seeded_scheduler && !other))
        return chosen;
    rp_perturbed = true;
    if (other)
        other->log = log;
    return other;
}

static struct thread *take_next(struct thread *self)
{
    struct thread *next = launch.seeded_scheduler ? seeded_pick() : run_queue.first;
    if (next && rp_rarely(rp_config.perturbation.value))
        next = pass_over(self, next);
    if (next)
        dequeue(next);
    return next;
}

void leave_cpu(struct thread *self, enum reason reason)
{
    struct cpu *cpu = self->cpu;
    struct thread *next = take_next(self);
    if (!next)
        busy_cpus &= ~(1u << cpu->index);
    switch_to(self, next ?: &cpu->idle, reason);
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
    struct thread *next = take_next(self);
    enqueue(&run_queue, self);
    switch_to(self, next ?: &self->cpu->idle, reason);
}

// Waits, unseen by the run, until this CPU has a reason to take a step.
static uint32_t await_work(struct cpu *cpu)
{
    for (unsigned spins = IDLE_SPINS; spins; spins--)
        if (rp_peek(cpu->assigned))
            return 0;
    for (;;) {
        __atomic_exchange_n(&cpu->napping, true, __ATOMIC_SEQ_CST);
        if (rp_peek(cpu->requests) & SIGNAL_STOP)
            return SIGNAL_STOP;
        if (rp_peek(cpu->assigned))
            return 0;
        uint64_t now = host_clock_ns(), deadline = next_deadline();
        // A running thread makes a better place for a timeout than a sleeping one.
        if (now >= launch.timeout_ns && all_cpus_idle())
            return SIGNAL_TIMEOUT;
        if (now >= deadline)
            return SIGNAL_TIMER;
        nap(deadline - now);
    }
}

static void take_idle_step(struct cpu *cpu, uint32_t signals)
{
    struct thread *idle = &cpu->idle;
    if (signals & SIGNAL_TIMEOUT)
        time_out(idle, CAUSE_NONE);
    if (signals & SIGNAL_TIMER)
        expire_timers(monotonic_ns(idle));
    struct thread *next = cpu->assigned;
    cpu->assigned = NULL;
    if (next && rp_perturbing(idle->log, RP_PERTURB_CONTEXT_SWITCH) && rp_config.perturbation.value)
        enqueue(&run_queue, next), next = NULL;
    if (!next && run_queue.first) {
        busy_cpus |= 1u << cpu->index;
        next = take_next(idle) ?: idle;
    }
    if (next)
        switch_to(idle, next, REASON_DISPATCH);
    if (live_threads && !busy_cpus && !run_queue.first && next_deadline() == NEVER)
        end_run(idle, NULL, OUTCOME_DEADLOCK, 0, CAUSE_NONE, 0);
}

void run_idle(struct cpu *cpu)
{
    struct thread *idle = &cpu->idle;
    bool is_live = !rp_replaying() && !launch.seeded_scheduler;
    if (!launch.seeded_scheduler) {
        cpu->random = __builtin_ia32_rdtsc();
        rp_input(cpu->order, &cpu->random, sizeof cpu->random);
    }
    if (is_live && RP_RECORDING && cpu_count > 1)
        cpu->jitters[0] = cpu->jitters[1] = JITTERS;
    if (cpu->index == 0)
        start_program(idle);
    for (;;) {
        uint32_t live = is_live ? await_work(cpu) : 0;
        __atomic_store_n(&cpu->napping, false, __ATOMIC_RELAXED);
        uint32_t signals = rp_signal(cpu->order, live);
        if (signals & SIGNAL_STOP)
            rp_park(cpu->order);
        rp_acquire(cpu->order, &cpu->token);
        lock_kernel(idle);
        take_idle_step(cpu, signals);
        unlock_kernel(idle);
        rp_release(cpu->order, &cpu->token);
    }
}
