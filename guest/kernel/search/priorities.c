// The three strategies that need next to no knowledge: a random walk, partial-order sampling and
// probabilistic concurrency testing (PCT).
#include "search.h"

#define MOST_CHANGE_POINTS 3
#define LOWEST_DRAWN (1ul << 63)

static struct actor *choose_at_random(struct actor **ready, unsigned count)
{
    return ready[draw_below(count)];
}

const struct strategy random_walk = {.choose = choose_at_random};

// A priority of 0 is yet to be drawn.
struct actor *highest_priority(struct actor **ready, unsigned count)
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

struct actor *redraw_rivals(struct actor *chosen, struct actor **ready, unsigned count)
{
    for (unsigned index = 0; index < count; index++)
        if (conflict(&ready[index]->step, &chosen->step))
            ready[index]->priority = 0;
    chosen->priority = 0;
    return chosen;
}

static struct actor *choose_by_pos(struct actor **ready, unsigned count)
{
    return redraw_rivals(highest_priority(ready, count), ready, count);
}

const struct strategy pos = {.choose = choose_by_pos};

static uint64_t change_points[MOST_CHANGE_POINTS], decisions;

static void begin_pct(void)
{
    unsigned used = draw_below(MOST_CHANGE_POINTS + 1);
    for (unsigned index = 0; index < MOST_CHANGE_POINTS; index++)
        change_points[index] = index < used ? draw_below(known.decisions + 1) : NEVER;
    decisions = 0;
}

// At a change point, the thread that would run drops below all that have not dropped.
static struct actor *choose_by_pct(struct actor **ready, unsigned count)
{
    for (unsigned index = 0; index < MOST_CHANGE_POINTS; index++)
        if (change_points[index] == decisions)
            highest_priority(ready, count)->priority = 1 + index;
    decisions++;
    return highest_priority(ready, count);
}

const struct strategy pct = {.begin = begin_pct, .choose = choose_by_pct};
