// Threads that end or block are waited for. One that works for ever would make every run long, so
// the wait has a bound: twice the longest that was worth it in this round, or else one drawn so
// that each doubling is half as likely.
#include "search/linger.h"

#include "kernel/timers.h"
#include "search/planned.h"
#include "search/rerun.h"
#include "search/strategies/strategy.h"

#define PROMPT_EXITS 12 // one run in this many does not linger, since lost work is a bug too
#define LEAST_STEPS 256ul
#define MOST_DOUBLINGS 10

RUN_STATE struct thread *lingerer;

struct lingering lingering;

static uint64_t steps, bound;
static bool was_in_vain; // this run's wait

OUTLINED void note_exit(struct thread *self)
{
    if (lingerer || live_threads == 1 || (self->frame->rdi & 0xff) != search.good_status)
        return;
    if (lingering.has_lingered && !draw_below(PROMPT_EXITS))
        return;
    unsigned doublings =
        __builtin_ctzl((lingering.has_lingered ? draw() : 0) | 1 << MOST_DOUBLINGS);
    bound = max(LEAST_STEPS << doublings, 2 * lingering.longest_wait);
    steps = was_in_vain = 0;
    lingerer = self;
    lingering.has_lingered = true;
}

// Once the plan is full, the run goes on without the search.
void learn_from_lingering(void)
{
    if (lingerer && !was_in_vain && plan->count < MAX_SWITCHES)
        lingering.longest_wait =
            max(lingering.longest_wait, min(steps, LEAST_STEPS << MOST_DOUBLINGS));
}

uint64_t lingered_in_vain(void)
{
    return lingerer && was_in_vain ? steps : 0;
}

OUTLINED bool has_lingered_enough(struct thread *self)
{
    const struct step *step = self ? &actor_of(self)->step : NULL;
    steps += step && step->is_hidden && step->is_late ? SLICE_STEPS : 1;
    was_in_vain |= steps > bound;
    return steps > bound;
}

// A thread that seems to spin may only be in a long loop, so it goes on too.
OUTLINED struct thread *last_to_linger_for(struct thread *self, struct thread *usual)
{
    struct thread *next = wakeable_sleeper() ?: usual;
    if (next == lingerer)
        next = run_queue.first == lingerer ? lingerer->next : run_queue.first;
    if (!next && self != lingerer)
        next = self;
    // One that keeps taking short sleeps has used up the time for which others may be held up.
    was_in_vain |= !next && first_timer() && time_left(first_timer()) <= MOST_TIMED_WAIT_NS;
    return next ?: lingerer;
}
