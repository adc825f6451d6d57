// The seeded scheduler: a thread drawn at random runs for a number of steps drawn at random.
#include "search/seeded.h"

#include "kernel/console.h"
#include "kernel/dispatch.h"
#include "search/choice.h"
#include "search/serial.h"
#include "search/waiting.h"

#define SCALES 7
#define MOST_QUANTUM 4096

static uint64_t quantum;

static uint32_t answer_from_seed(const struct choice *choice)
{
    return draw_from_seed() % choice->count;
}

static struct thread *pick(struct thread *self)
{
    if (!await_ready_thread())
        return NULL;
    // Quanta of every scale, and longer ones as the run grows, where fine ones would cost the most.
    uint32_t scale = 1u << choose(self, CHOICE_SCALE, SCALES, 0);
    quantum = choose(self, CHOICE_QUANTUM, scale + min(steps_taken() / 256, MOST_QUANTUM), 0);
    uint32_t place = choose(self, CHOICE_QUEUED, queue_length(&run_queue), 0);
    return take_from_queue(queued_at(&run_queue, place));
}

static OUTLINED void preempt(struct thread *self)
{
    lock_kernel(self);
    give_way(self, REASON_PREEMPT);
    unlock_kernel(self);
}

static int64_t step(struct thread *self, uint32_t hook, uint64_t address)
{
    count_step(self);
    if (watch_for_lull(self, hook, address))
        quantum = 0;
    if (!(quantum -= !!quantum) && run_queue.first)
        preempt(self);
    return SERIAL_BUDGET;
}

static void run(struct cpu *cpu)
{
    follow_guide(answer_from_seed);
    waiting.patience = MOST_PATIENCE; // no other run will show whether a guess was wrong
    serial_run(cpu);
}

const struct scheduler seeded_scheduler = {
    .logs_events = true,
    .run = run,
    .step = step,
    .first_budget = serial_budget,
    .make_ready = serial_make_ready,
    .pick = pick,
    .now_ns = serial_now_ns,
    .output = print_output,
    .choose = choose,
    .admit = serial_admit,
};
