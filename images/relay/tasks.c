// Tasks, their scheduler and their locks. A mutex's stripe is taken before the scheduler's.
#include "relay.h"

#define SLICE_CYCLES 500000
#define SAVED_REGISTERS 6 // by switch_stacks

// Notes the caller's place for the events that follow. The byte before the return address is in
// the call itself, and so on the caller's line.
#define ENTER(task)                                         \
    ((task)->actor.registers = (struct rp_registers_entry){ \
         .pc = (uintptr_t)__builtin_return_address(0) - 1,  \
         .sp = (uintptr_t)__builtin_frame_address(0),       \
     })

struct task {
    struct rp_actor actor;
    void (*body)(struct task *self);
    struct task *next; // in a queue
    struct cpu *cpu;
    void *sp;
    void *stack[2048];
};

struct cpu {
    struct rp_cpu *log;
    void *sp;              // of run_tasks
    enum rp_reason reason; // why its last task left
    uint64_t slice_end;    // host time, so it reaches the run only through rp_signal
    bool is_asleep;        // only says whom to wake
};

static struct task tasks[MAX_TASKS];
static struct cpu cpus[RP_MAX_CPUS];

// The stripe stays held across a switch, so no CPU resumes a task whose stack is still in use.
static struct {
    struct rp_stripe stripe;
    union rp_clock clock;
    struct queue ready;
    struct task *starting; // the one last switched to
    unsigned spawned, ended;
    bool is_over;
} scheduler;

static void push(struct queue *queue, struct task *task)
{
    task->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
}

static struct task *pop(struct queue *queue)
{
    struct task *task = queue->first;
    if (task)
        queue->first = task->next;
    return task;
}

static void enter_scheduler(struct task *self)
{
    rp_acquire(self->cpu->log, &scheduler.stripe);
}

static void leave_scheduler(struct task *self)
{
    rp_release(self->cpu->log, &scheduler.stripe);
}

// Enters with the scheduler's stripe. Returns without it, once some CPU has resumed the task.
static void step_aside(struct task *self, enum rp_reason reason)
{
    if (reason == RP_REASON_YIELD || reason == RP_REASON_PREEMPT)
        push(&scheduler.ready, self);
    rp_log_switch(self->cpu->log, &scheduler.clock, &self->actor, self->actor.thread, RP_NONE,
                  reason);
    self->cpu->reason = reason;
    switch_stacks(&self->sp, self->cpu->sp);
    leave_scheduler(self);
}

static void wake_a_cpu(const struct cpu *waker)
{
    for (unsigned step = 1; step < rp_config.cpus; step++) {
        unsigned index = (waker->log->index + step) % rp_config.cpus;
        if (__atomic_exchange_n(&cpus[index].is_asleep, false, __ATOMIC_RELAXED)) {
            rp_port_wake(index);
            return;
        }
    }
}

// Lets go of the scheduler for a while. Each look at the queue is a step, so a replay needs no
// sleep: the schedule says when to look again.
static void rest(struct cpu *cpu)
{
    bool has_work = scheduler.ready.first;
    rp_release(cpu->log, &scheduler.stripe);
    if (!rp_replaying()) {
        if (has_work)
            wake_a_cpu(cpu);
        __atomic_store_n(&cpu->is_asleep, true, __ATOMIC_RELAXED);
        rp_port_sleep();
        __atomic_store_n(&cpu->is_asleep, false, __ATOMIC_RELAXED);
    }
    rp_acquire(cpu->log, &scheduler.stripe);
}

void run_tasks(struct rp_cpu *log)
{
    struct cpu *cpu = &cpus[log->index];
    cpu->log = log;
    rp_acquire(log, &scheduler.stripe);
    while (!scheduler.is_over) {
        struct task *task = scheduler.starting = pop(&scheduler.ready);
        if (task) {
            task->cpu = cpu;
            cpu->slice_end = __builtin_ia32_rdtsc() + SLICE_CYCLES;
            rp_log_switch(log, &scheduler.clock, &task->actor, RP_NONE, task->actor.thread,
                          RP_REASON_DISPATCH);
            switch_stacks(&cpu->sp, task->sp);
        }
        // Resting after a yield passes the work round, even on a host with fewer cores than vCPUs.
        if (!task || cpu->reason == RP_REASON_YIELD)
            rest(cpu);
    }
    rp_release(log, &scheduler.stripe);
    rp_park(log);
}

static _Noreturn void end_run(struct task *self)
{
    int status = conclude(self);
    enter_scheduler(self);
    scheduler.is_over = true;
    leave_scheduler(self);
    rp_await_parked(self->cpu->log);
    rp_log_outcome(self->cpu->log, &self->actor, RP_OUTCOME_EXIT, status, final_state.start,
                   final_state.size);
    rp_finish(self->cpu->log);
}

static _Noreturn void start_task(void)
{
    struct task *self = scheduler.starting;
    leave_scheduler(self);
    self->body(self);
    enter_scheduler(self);
    if (++scheduler.ended < scheduler.spawned)
        step_aside(self, RP_REASON_EXIT); // for good
    leave_scheduler(self);
    end_run(self);
}

void spawn(void (*body)(struct task *self))
{
    if (scheduler.spawned == MAX_TASKS)
        rp_fail(RP_MESSAGE_LIMIT, "relay has too many tasks: lower tasks=, or raise MAX_TASKS", 0);
    struct task *task = &tasks[scheduler.spawned];
    task->actor = (struct rp_actor){.thread = scheduler.spawned++, .registers.pc = (uintptr_t)body};
    task->body = body;
    void **top = task->stack + sizeof task->stack / sizeof *task->stack;
    top[-1] = start_task;
    task->sp = top - 1 - SAVED_REGISTERS;
    push(&scheduler.ready, task);
}

// The one place where a task is preempted.
static void check_slice(struct task *self)
{
    if (!rp_signal(self->cpu->log, __builtin_ia32_rdtsc() > self->cpu->slice_end))
        return;
    enter_scheduler(self);
    step_aside(self, RP_REASON_PREEMPT);
}

void lock(struct task *self, struct mutex *mutex)
{
    ENTER(self);
    check_slice(self);
    rp_acquire(self->cpu->log, &mutex->stripe);
    while (mutex->is_held) {
        push(&mutex->waiters, self);
        enter_scheduler(self);
        rp_release(self->cpu->log, &mutex->stripe);
        step_aside(self, RP_REASON_BLOCK);
        rp_acquire(self->cpu->log, &mutex->stripe);
    }
    struct rp_cpu *log = self->cpu->log;
    rp_log_lock(log, &mutex->clock, &self->actor, RP_OPERATION_LOCK, mutex,
                mutex->was_held ? mutex->last_cpu : RP_NONE);
    mutex->is_held = mutex->was_held = true;
    mutex->last_cpu = log->index;
    rp_release(log, &mutex->stripe);
}

void unlock(struct task *self, struct mutex *mutex)
{
    ENTER(self);
    struct rp_cpu *log = self->cpu->log;
    rp_acquire(log, &mutex->stripe);
    rp_log_lock(log, &mutex->clock, &self->actor, RP_OPERATION_UNLOCK, mutex, RP_NONE);
    mutex->is_held = false;
    struct task *waiter = pop(&mutex->waiters);
    rp_release(log, &mutex->stripe);
    if (!waiter)
        return;
    enter_scheduler(self);
    push(&scheduler.ready, waiter);
    leave_scheduler(self);
    wake_a_cpu(self->cpu);
}

// Returns with the scheduler's stripe, whose clock puts all calls in one order.
static int64_t call(struct task *self, struct rp_call_made made)
{
    enter_scheduler(self);
    return rp_log_call(self->cpu->log, &scheduler.clock, &self->actor, made);
}

int64_t yield(struct task *self)
{
    ENTER(self);
    int64_t result = call(self, (struct rp_call_made){.number = RP_CALL_YIELD});
    step_aside(self, RP_REASON_YIELD);
    return result;
}

uint64_t entropy(struct task *self)
{
    ENTER(self);
    uint64_t cycles = __builtin_ia32_rdtsc();
    rp_input(self->cpu->log, &cycles, sizeof cycles);
    cycles = call(self, (struct rp_call_made){.number = RP_CALL_ENTROPY, .result = cycles});
    leave_scheduler(self);
    return cycles;
}

static char *put_number(char *at, uint64_t number)
{
    if (number > 9)
        at = put_number(at, number / 10);
    *at = '0' + number % 10;
    return at + 1;
}

void print(struct task *self, enum rp_channel channel, const char *text, const uint64_t *numbers)
{
    ENTER(self);
    char line[256], *end = line;
    for (; *text && end < line + sizeof line - 20; text++)
        end = *text == '#' ? put_number(end, *numbers++) : (*end = *text, end + 1);
    size_t size = end - line;
    call(self, (struct rp_call_made){
                   RP_CALL_WRITE, {channel, (uintptr_t)line, size}, size, channel, line, size});
    leave_scheduler(self);
}

uint64_t observed(struct task *self, uint64_t value)
{
    rp_observe(&self->actor, value);
    return value;
}
