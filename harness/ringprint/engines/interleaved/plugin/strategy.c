// Chooses among the waiting threads by priorities. The harness draws what is to be held and where.
//
// A priority that was drawn is positive. A thread that is held, or that gives way, drops below all
// others, so those run in the order in which they dropped, and none waits for ever.
#include "steering.h"

static uint64_t random;
static int64_t lowest;
static uint32_t arrivals, naps;

static int64_t draw_priority(void)
{
    return scramble(random += 0x9e3779b97f4a7c15) >> 1 | 1;
}

void strategy_begin(void)
{
    random = guide.seed;
    lowest = arrivals = naps = 0;
}

static bool is_held(const struct thread *thread)
{
    if (thread->place == guide.held_place && arrivals++ - guide.held_skips < guide.held_count)
        return true;
    for (unsigned n = 0; n < sizeof guide.changes / sizeof *guide.changes; n++)
        if (guide.changes[n] == steering.steps && thread == steering.last)
            return true;
    return thread->number == guide.victim && thread->steps == guide.victim_step;
}

void strategy_arrive(struct thread *thread)
{
    if (is_held(thread) || thread->gives_way)
        thread->priority = --lowest;
    else if (guide.manner == MANNER_USUAL)
        thread->priority = 1;
    else if (!thread->priority || guide.manner != MANNER_PRIORITIES)
        thread->priority = draw_priority();
}

struct thread *strategy_choose(struct thread *usual)
{
    if (guide.manner == MANNER_USUAL && usual->priority > 0)
        return usual;
    struct thread *best = steering.waiting[0];
    for (unsigned n = 1; n < steering.waiting_count; n++)
        if (steering.waiting[n]->priority > best->priority)
            best = steering.waiting[n];
    if (steering.sleepers && naps < guide.naps &&
        (best->priority < 0 || draw_priority() % 16 == 1)) {
        naps++;
        return &steering.clock;
    }
    if (guide.manner == MANNER_PRIORITIES || guide.manner == MANNER_USUAL)
        return best;
    uint64_t variable = variable_at(best->place);
    for (unsigned n = 0; n < steering.waiting_count; n++) {
        struct thread *each = steering.waiting[n];
        if (each->priority > 0 &&
            (guide.manner == MANNER_RANDOM || (variable && variable_at(each->place) == variable)))
            each->priority = draw_priority();
    }
    return best;
}
