// The seeded scheduler: one thread at a time, so that the run is a function of the seed, or of
// the plan that a search has made (search/plan.c).
//
// No CPU is ever given permits, so every access to shared memory is a step. One vCPU does all the
// work, and logs each thread's events as those of the CPU that the seed placed it on.
#include "search/search.h"

#define STEP_NS 1000
#define STEPS_PER_JUMP 1000 // so that a program that sleeps for ever reaches the limit soon
#define MOST_QUANTUM 4096

bool is_planned;

static RUN_STATE uint64_t random, steps, clock_ns, quantum;
static RUN_STATE unsigned next_placement;
static RUN_STATE struct thread *planned; // to follow the thread that is being preempted

void start_seeded(void)
{
    random = launch.seed;
    next_placement = next_random(&random) % rp_config.cpus;
}

uint64_t virtual_clock_ns(void)
{
    return clock_ns;
}

uint64_t seeded_steps(void)
{
    return steps;
}

struct rp_cpu *seeded_placement(void)
{
    return &rp_cpus[next_placement++ % rp_config.cpus];
}

static void jump_to_deadline(void)
{
    uint64_t jump_ns = next_deadline() - min(clock_ns, next_deadline());
    clock_ns += jump_ns;
    steps += min(jump_ns / STEP_NS, STEPS_PER_JUMP);
    expire_timers(clock_ns);
}

static struct thread *awake(struct thread *thread)
{
    if (thread->state == THREAD_BLOCKED)
        jump_to_deadline();
    return thread;
}

static struct thread *pick_at_random(void)
{
    unsigned count = 0;
    for (struct thread *thread = run_queue.first; thread; thread = thread->next)
        count++;
    // Quanta of every scale, and longer ones as the run grows, where fine ones would cost the most.
    uint64_t scale = (1ul << next_random(&random) % 7) + min(steps / 256, MOST_QUANTUM);
    quantum = next_random(&random) % scale;
    struct thread *chosen = run_queue.first;
    for (uint64_t skipped = next_random(&random) % count; skipped; skipped--)
        chosen = chosen->next;
    return chosen;
}

struct thread *seeded_pick(void)
{
    if (!run_queue.first && next_deadline() != NEVER)
        jump_to_deadline();
    if (!run_queue.first)
        return NULL;
    if (!is_planned)
        return pick_at_random();
    struct thread *next = planned ?: awake(plan_next(NULL));
    planned = NULL;
    return next;
}

static OUTLINED void pass_time(struct thread *self)
{
    lock_kernel(self);
    if (steps > launch.step_limit)
        time_out(self, CAUSE_STEP_LIMIT);
    expire_timers(clock_ns);
    unlock_kernel(self);
}

static OUTLINED void preempt(struct thread *self, struct thread *next)
{
    lock_kernel(self);
    planned = next ? awake(next) : NULL;
    give_way(self, REASON_PREEMPT);
    unlock_kernel(self);
}

void seeded_step(struct thread *self, uint32_t hook, uint64_t address)
{
    clock_ns += STEP_NS;
    self->cpu->order->position++; // a sign of life
    if (++steps > launch.step_limit || clock_ns >= next_deadline())
        pass_time(self);
    if (is_planned) {
        describe_step(self->actor, hook, address);
        if (self->actor->step.is_hidden && !self->actor->step.is_late)
            return;
        struct thread *next = plan_next(self);
        if (next != self)
            preempt(self, next);
        take_step(self->actor);
    } else if (!(quantum -= !!quantum) && run_queue.first) {
        preempt(self, NULL);
    }
}
