// A planned run: one plain rule says who usually goes next, and the plan lists the departures.
//
// By the rule, a thread runs until it blocks, spins or has used up a time slice, and then the one
// that has been ready for longest follows.
#include "search/planned.h"

#include "kernel/console.h"
#include "kernel/dispatch.h"
#include "kernel/timers.h"
#include "search/livelock.h"
#include "search/models/model.h"
#include "search/waiting.h"

static RUN_STATE uint64_t held_up_ns;
static RUN_STATE bool may_end_any_sleep;
static RUN_STATE struct thread *yielder; // while its successor is chosen

uint32_t choose_patience(void)
{
    uint32_t option = choose(NULL, CHOICE_PATIENCE, PLAN_ENDS_SLEEPS + 1, 0);
    may_end_any_sleep = option == PLAN_ENDS_SLEEPS;
    return min(option, MOST_PATIENCE);
}

uint64_t time_left(const struct thread *sleeper)
{
    return sleeper->deadline - min(sleeper->deadline, virtual_clock_ns());
}

struct thread *sleeper_after(uint64_t spent_ns)
{
    struct thread *sleeper = first_timer();
    if (!sleeper || time_left(sleeper) > MOST_HOLD_UP_NS - spent_ns)
        return NULL;
    return !sleeper->queue || time_left(sleeper) <= MOST_TIMED_WAIT_NS ? sleeper : NULL;
}

struct thread *wakeable_sleeper(void)
{
    return sleeper_after(held_up_ns);
}

INLINED struct thread *usual_next(struct thread *self)
{
    if (!self)
        return run_queue.first;
    const struct step *step = &actor_of(self)->step;
    return step->spins || step->is_late ? run_queue.first ?: self : self;
}

struct thread *ready_thread(struct thread *self, struct thread *usual, uint32_t id)
{
    if (usual->id == id)
        return usual;
    if (self && self->id == id)
        return self;
    for (struct thread *other = run_queue.first; other; other = other->next)
        if (other->id == id)
            return other;
    for (struct thread *sleeper = first_timer(); sleeper; sleeper = sleeper->next_timer)
        if (sleeper->id == id)
            return may_end_any_sleep || sleeper == wakeable_sleeper() ? sleeper : NULL;
    return yielder && yielder->id == id ? yielder : NULL;
}

// A thread that cannot run, as in a perturbed replay, is passed over.
static struct thread *choose_next(struct thread *self)
{
    struct thread *usual = usual_next(self);
    uint32_t id = choose(self, CHOICE_THREAD, threads_made, usual->id);
    if (id == usual->id)
        return usual;
    struct thread *next = ready_thread(self, usual, id);
    if (next && next->state == THREAD_BLOCKED)
        held_up_ns += min(time_left(next), MOST_HOLD_UP_NS - held_up_ns);
    return next ?: usual;
}

static struct thread *awake(struct thread *thread)
{
    if (thread->state == THREAD_BLOCKED)
        jump_to(thread->deadline);
    return thread;
}

struct thread *planned_pick(struct thread *self)
{
    if (!await_ready_thread())
        return NULL;
    yielder = is_yielding(self) ? self : NULL;
    struct thread *next = awake(choose_next(NULL));
    yielder = NULL;
    return next == self && is_yielding(self) ? self : take_from_queue(next);
}

OUTLINED void preempt_for(struct thread *self, struct thread *next)
{
    lock_kernel(self);
    next = take_from_queue(awake(next));
    enqueue(&run_queue, self);
    switch_to(self, next, REASON_PREEMPT);
    unlock_kernel(self);
}

INLINED void begin_turn(struct thread *self, uint32_t hook, uint64_t address)
{
    take_step(actor_of(self), hook, address);
    check_step_is_idle(self, hook, address);
    weaken_access(self, hook, address);
}

INLINED void await_turn(struct thread *self, uint32_t hook, uint64_t address)
{
    struct actor *actor = actor_of(self);
    finish_last_step(self);
    count_step(self);
    watch_for_livelock(self, hook, address);
    describe_step(actor, hook, address);
    actor->step.spins |= watch_for_lull(self, hook, address);
    struct thread *next = has_choice(&actor->step) ? choose_next(self) : self;
    if (next != self)
        preempt_for(self, next);
    begin_turn(self, hook, address);
}

void planned_admit(struct thread *thread)
{
    serial_admit(thread);
    make_actor(thread);
}

static int64_t step(struct thread *self, uint32_t hook, uint64_t address)
{
    await_turn(self, hook, address);
    return SERIAL_BUDGET;
}

static void run(struct cpu *cpu)
{
    load_plan();
    follow_plan(NULL);
    waiting.patience = choose_patience();
    serial_run(cpu);
}

const struct scheduler planned_scheduler = {
    .logs_events = true,
    .run = run,
    .step = step,
    .first_budget = serial_budget,
    .make_ready = serial_make_ready,
    .pick = planned_pick,
    .now_ns = serial_now_ns,
    .output = print_output,
    .choose = choose,
    .admit = planned_admit,
};
