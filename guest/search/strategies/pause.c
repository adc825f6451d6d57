// Pauses one thread at one of its steps, for as long as any other can run. Most bugs need no more.
// The thread is drawn first and then its step, so a short thread's steps are not lost among a long
// one's, as they are for PCT.
#include "search/strategies/strategy.h"

static uint32_t victim;
static uint64_t steps_before_pause;
static bool goes_first;    // so that the others have all their work still to do
static bool others_mingle; // or else each runs for as long as it can

static void begin(void)
{
    static uint32_t steps[RP_MAX_THREADS];
    memset(steps, 0, known.thread_count * sizeof *steps);
    for (unsigned index = 0; index < known.trace_length; index++)
        if (known.trace[index].thread < known.thread_count)
            steps[known.trace[index].thread]++;
    victim = RP_NONE;
    for (unsigned id = 0, candidates = 0; id < known.thread_count; id++)
        if (steps[id] && !draw_below(++candidates))
            victim = id;
    steps_before_pause = victim == RP_NONE ? 0 : 1 + draw_below(max(steps[victim], 2) - 1);
    goes_first = draw_below(4);
    others_mingle = draw_below(2);
}

static struct actor *pick(struct actor **ready, unsigned count)
{
    for (unsigned index = 0; index < count; index++)
        if (ready[index]->thread->id == victim && (goes_first || !steps_before_pause))
            ready[index]->priority = steps_before_pause ? UINT64_MAX : 1;
    struct actor *chosen = highest_priority(ready, count);
    if (chosen->thread->id == victim)
        steps_before_pause -= !!steps_before_pause;
    return others_mingle ? redraw_rivals(chosen, ready, count) : chosen;
}

const struct strategy pause = {.begin = begin, .pick = pick};
