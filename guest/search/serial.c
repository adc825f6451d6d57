// The virtual clock, and the run of a program on one CPU.
#include "search/serial.h"

#include "kernel/dispatch.h"
#include "kernel/ending.h"
#include "kernel/perturb.h"
#include "kernel/program.h"
#include "kernel/rewind.h"
#include "kernel/timers.h"

#define STEP_NS 1000
#define STEPS_PER_JUMP 1000 // so that a program that sleeps for ever reaches the limit soon

uint64_t step_cutoff = NEVER, step_ceiling;

static RUN_STATE uint64_t random, steps, last_step, skipped_ns, reads;
static RUN_STATE unsigned next_placement;

uint64_t virtual_clock_ns(void)
{
    return steps * STEP_NS + skipped_ns;
}

uint64_t steps_taken(void)
{
    return steps;
}

uint64_t clock_reads(void)
{
    return reads;
}

uint64_t draw_from_seed(void)
{
    return next_random(&random);
}

static OUTLINED void pass_time(struct thread *self)
{
    lock_kernel(self);
    if (steps > last_step)
        time_out(self, CAUSE_STEP_LIMIT);
    expire_timers(virtual_clock_ns());
    unlock_kernel(self);
}

uint64_t last_allowed_step(void)
{
    return last_step;
}

INLINED void count_plain_steps(uint64_t count)
{
    steps += count;
    rp_cpus[0].position++; // a sign of life
}

INLINED void count_step(struct thread *self)
{
    count_plain_steps(1);
    if (steps > last_step || virtual_clock_ns() >= next_deadline())
        pass_time(self);
}

void jump_to(uint64_t deadline)
{
    uint64_t jump_ns = deadline - min(virtual_clock_ns(), deadline);
    uint64_t charged = min(jump_ns / STEP_NS, STEPS_PER_JUMP);
    steps += charged;
    skipped_ns += jump_ns - charged * STEP_NS;
    expire_timers(virtual_clock_ns());
}

bool await_ready_thread(void)
{
    if (!run_queue.first && next_deadline() != NEVER)
        jump_to(next_deadline());
    return run_queue.first;
}

struct thread *take_from_queue(struct thread *chosen)
{
    struct thread *next = perturb_pick(chosen, false);
    dequeue(next);
    return next;
}

static void limit_steps(void)
{
    last_step = steps + min(max(launch.step_limit, step_ceiling) - steps, step_cutoff);
}

void serial_run(struct cpu *cpu)
{
    struct thread *idle = &cpu->idle;
    random = launch.seed;
    limit_steps();
    next_placement = draw_from_seed() % rp_config.cpus;
    start_program(idle);
    rp_acquire(cpu->order, &cpu->token);
    lock_kernel(idle);
    switch_to(idle, scheduler.pick(idle), REASON_DISPATCH);
    // The CPU comes back here only when no thread can run, and none sleeps.
    end_run(idle, (struct ending){.outcome = OUTCOME_DEADLOCK});
}

void serial_resume(struct cpu *cpu)
{
    limit_steps();
    resume_run(cpu);
    end_run(&cpu->idle, (struct ending){.outcome = OUTCOME_DEADLOCK});
}

int64_t serial_budget(struct cpu *cpu)
{
    (void)cpu;
    return SERIAL_BUDGET;
}

void serial_admit(struct thread *thread)
{
    thread->log = &rp_cpus[next_placement++ % rp_config.cpus];
}

void serial_make_ready(struct thread *thread)
{
    enqueue(&run_queue, thread);
}

uint64_t serial_now_ns(struct thread *self)
{
    (void)self;
    reads++;
    return virtual_clock_ns();
}
