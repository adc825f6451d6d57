// The seeded scheduler: one thread at a time, so that the run is a function of the seed.
//
// No CPU is ever given permits, so every access to shared memory is a step. One vCPU does all the
// work, and logs each thread's events as those of the CPU that the seed placed it on.
#include "kernel.h"

#define STEP_NS 1000
#define STEPS_PER_JUMP 1000 // so that a program that sleeps for ever reaches the limit soon
#define MOST_QUANTUM 4096

static uint64_t random, steps, clock_ns, quantum;
static unsigned next_placement;

void start_seeded(void)
{
    random = launch.seed;
    next_placement = next_random(&random) % rp_config.cpus;
}

uint64_t virtual_clock_ns(void)
{
    return clock_ns;
}

struct rp_cpu *seeded_placement(void)
{
    return &rp_cpus[next_placement++ % rp_config.cpus];
}

struct thread *seeded_pick(void)
{
    if (!run_queue.first && next_deadline() != NEVER) {
        clock_ns = max(clock_ns, next_deadline());
        steps += STEPS_PER_JUMP;
        expire_timers(clock_ns);
    }
    unsigned count = 0;
    for (struct thread *thread = run_queue.first; thread; thread = thread->next)
        count++;
    if (!count)
        return NULL;
    // Quanta of every scale, and longer ones as the run grows, where fine ones would cost the most.
    uint64_t scale = (1ul << next_random(&random) % 7) + min(steps / 256, MOST_QUANTUM);
    quantum = next_random(&random) % scale;
    struct thread *chosen = run_queue.first;
    for (uint64_t skipped = next_random(&random) % count; skipped; skipped--)
        chosen = chosen->next;
    return chosen;
}

void seeded_step(struct thread *self)
{
    clock_ns += STEP_NS;
    self->cpu->order->position++; // a sign of life
    bool is_over = ++steps > launch.step_limit;
    if (quantum)
        quantum--;
    if (!is_over && clock_ns < next_deadline() && (quantum || !run_queue.first))
        return;
    lock_kernel(self);
    if (is_over)
        time_out(self, CAUSE_STEP_LIMIT);
    expire_timers(clock_ns);
    if (!quantum)
        give_way(self, REASON_PREEMPT);
    unlock_kernel(self);
}
