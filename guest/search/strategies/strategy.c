// Random numbers and priorities, for all strategies.
#include "search/strategies/strategy.h"

#include "kernel/launch.h"

#define LOWEST_DRAWN (1ul << 63)

uint64_t dictated_turns;

static uint64_t random;

void seed_draws(uint64_t schedule)
{
    random = launch.seed;
    random = draw() + scramble(schedule);
}

INLINED uint64_t draw(void)
{
    return next_random(&random);
}

// A priority of 0 is yet to be drawn.
INLINED struct actor *highest_priority(struct actor **ready, unsigned count)
{
    struct actor *best = ready[0];
    for (unsigned index = 0; index < count; index++) {
        if (!ready[index]->priority)
            ready[index]->priority = draw() | LOWEST_DRAWN;
        if (ready[index]->priority > best->priority)
            best = ready[index];
    }
    return best;
}

INLINED struct actor *redraw_rivals(struct actor *chosen, struct actor **ready, unsigned count)
{
    for (unsigned index = 0; index < count; index++)
        if (conflict(&ready[index]->step, &chosen->step))
            ready[index]->priority = 0;
    chosen->priority = 0;
    return chosen;
}
