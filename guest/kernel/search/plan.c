// The plain rule of a planned run, and the list of departures from it.
//
// By the rule, a thread runs until it blocks, spins or has used up a time slice, and then the one
// that has been ready for longest follows.
#include "search.h"

// How long ready threads may be held up so that a sleep can end, in all of a run, and so that a
// timed wait can. Without a bound, every generous timeout would be reported as a bug.
#define MOST_HOLD_UP_NS 2000000000
#define MOST_TIMED_WAIT_NS 100000000

// When all that can run only spin, waiting out a sleep step by step would show nothing. A loop can
// look like a spin and yet end, so the longer the sleep, the more repeats it takes.
#define HOPELESS_REPEATS 64
#define SKIPPED_NS_A_REPEAT 16000000
#define MOST_SKIPPED_NS 10000000000

struct plan *plan;

static guide *run_guide;
static watcher *run_watcher;
static RUN_STATE uint64_t turn, followed, held_up_ns;

void load_plan(void)
{
    uint16_t key = rp_file_find("opt/ringprint/plan");
    if (!key && !is_searching)
        return;
    is_planned = true;
    plan = allocate(sizeof *plan);
    if (!key)
        return;
    rp_file_read(key, 0, &plan->count, sizeof plan->count);
    plan->count = min(plan->count, MAX_SWITCHES);
    if (plan->count)
        rp_file_read(key, sizeof plan->count, plan->switches, plan->count * sizeof *plan->switches);
}

void direct_run(guide *guide, watcher *watcher)
{
    run_guide = guide;
    run_watcher = watcher;
    if (guide)
        plan->count = 0;
}

static uint64_t time_left(const struct thread *sleeper)
{
    return sleeper->deadline - min(sleeper->deadline, virtual_clock_ns());
}

struct thread *early_riser(void)
{
    struct thread *sleeper = first_timer();
    if (!sleeper || time_left(sleeper) > MOST_HOLD_UP_NS - held_up_ns)
        return NULL;
    return !sleeper->queue || time_left(sleeper) <= MOST_TIMED_WAIT_NS ? sleeper : NULL;
}

static struct thread *awaited_sleeper(const struct thread *self)
{
    struct thread *sleeper = first_timer();
    if (!sleeper || time_left(sleeper) > (sleeper->queue ? MOST_TIMED_WAIT_NS : MOST_SKIPPED_NS))
        return NULL;
    uint32_t repeats = max(HOPELESS_REPEATS, time_left(sleeper) / SKIPPED_NS_A_REPEAT);
    for (const struct thread *other = run_queue.first; other; other = other->next)
        if (!is_spinning(other->actor, repeats))
            return NULL;
    return is_spinning(self->actor, repeats) ? sleeper : NULL;
}

static struct thread *usual_next(struct thread *self)
{
    if (!self)
        return run_queue.first;
    const struct step *step = &self->actor->step;
    if (!step->spins && !step->is_late)
        return self;
    struct thread *sleeper = step->spins ? awaited_sleeper(self) : NULL;
    return sleeper ?: run_queue.first ?: self;
}

// A switch to a thread that cannot run, as in a perturbed replay, is passed over.
static struct thread *follow_plan(struct thread *self, struct thread *usual)
{
    if (followed == plan->count || plan->switches[followed].turn != turn)
        return usual;
    return ready_thread(self, plan->switches[followed++].thread) ?: usual;
}

struct thread *ready_thread(struct thread *self, uint64_t id)
{
    if (self && self->id == id)
        return self;
    for (struct thread *other = run_queue.first; other; other = other->next)
        if (other->id == id)
            return other;
    struct thread *sleeper = early_riser();
    return sleeper && sleeper->id == id ? sleeper : NULL;
}

bool is_preemption(struct thread *self, struct thread *next, struct thread *usual)
{
    if (next->state == THREAD_BLOCKED)
        return next != usual;
    return self && next != self && !self->actor->step.spins;
}

struct thread *plan_next(struct thread *self)
{
    struct thread *usual = usual_next(self), *next = usual;
    if (!run_guide)
        next = follow_plan(self, usual);
    else if (plan->count < MAX_SWITCHES && (next = run_guide(self, usual)) != usual)
        plan->switches[plan->count++] = (struct planned_switch){turn, next->id};
    turn++;
    if (run_watcher)
        run_watcher(self, next, usual);
    if (next->state == THREAD_BLOCKED && next != usual)
        held_up_ns += time_left(next);
    return next;
}
