// The three strategies that need next to no knowledge: a random walk, partial-order sampling and
// probabilistic concurrency testing (PCT).
#include "search/strategies/strategy.h"

#define MOST_CHANGE_POINTS 3

static struct actor *pick_at_random(struct actor **ready, unsigned count)
{
    return ready[draw_below(count)];
}

const struct strategy random_walk = {.pick = pick_at_random};

static struct actor *pick_by_pos(struct actor **ready, unsigned count)
{
    return redraw_rivals(highest_priority(ready, count), ready, count);
}

const struct strategy pos = {.pick = pick_by_pos};

static uint64_t change_points[MOST_CHANGE_POINTS], decisions;

static void begin_pct(void)
{
    unsigned used = draw_below(MOST_CHANGE_POINTS + 1);
    for (unsigned index = 0; index < MOST_CHANGE_POINTS; index++)
        change_points[index] = index < used ? draw_below(known.decisions + 1) : NEVER;
    decisions = 0;
}

// At a change point, the thread that would run drops below all that have not dropped.
static struct actor *pick_by_pct(struct actor **ready, unsigned count)
{
    for (unsigned index = 0; index < MOST_CHANGE_POINTS; index++)
        if (change_points[index] == decisions)
            highest_priority(ready, count)->priority = 1 + index;
    decisions++;
    return highest_priority(ready, count);
}

const struct strategy pct = {.begin = begin_pct, .pick = pick_by_pct};
