// The selectively uniform random walk. Of a set of interesting steps, each
// interleaving is about equally likely: the next goes to a thread in proportion to how many it had
// left in the last run. Partial-order sampling orders the other steps.
#include "search/strategies/strategy.h"

static enum {
    ONE_ADDRESS,
    TWO_ADDRESSES,
    ALL_CALLS,
    ALL_STEPS,
} selection;
static uint64_t addresses[2];

// By a thread's id, so that threads count before they have started.
static uint32_t left[RP_MAX_THREADS], parents[RP_MAX_THREADS];
static uint32_t thread_count, total, intended;

static bool is_interesting(uint64_t address, bool is_call)
{
    if (selection == ALL_CALLS || selection == ALL_STEPS)
        return address && (is_call || selection == ALL_STEPS);
    return address == addresses[0] || address == addresses[1];
}

static void draw_intended(void)
{
    intended = RP_NONE;
    if (!total)
        return;
    uint64_t ticket = draw_below(total);
    for (intended = 0; ticket >= left[intended]; intended++)
        ticket -= left[intended];
}

// An address is drawn by way of a site, so that one large array cannot crowd out all the rest.
static void begin(void)
{
    unsigned kind = draw_below(8);
    selection = kind < 4   ? ONE_ADDRESS
                : kind < 6 ? TWO_ADDRESSES
                : kind < 7 ? ALL_CALLS
                           : ALL_STEPS;
    for (unsigned index = 0; index < 2; index++)
        addresses[index] = known.site_count ? known.sites[draw_below(known.site_count)].address : 1;
    if (selection == ONE_ADDRESS)
        addresses[1] = addresses[0];

    thread_count = known.thread_count;
    memcpy(parents, known.parents, thread_count * sizeof *parents);
    memset(left, 0, thread_count * sizeof *left);
    total = 0;
    for (unsigned index = 0; index < known.trace_length; index++) {
        const struct conflicting_step *entry = &known.trace[index];
        if (entry->thread < thread_count && is_interesting(entry->address, entry->is_call))
            left[entry->thread]++, total++;
    }
    draw_intended();
}

// A thread that has not started is stood in for by the one that leads to its start.
static uint32_t stand_in(uint32_t id)
{
    while (id != RP_NONE && id >= known.thread_count)
        id = parents[id] < id ? parents[id] : RP_NONE;
    return id;
}

static uint32_t left_for(const struct actor *actor)
{
    return actor->thread->id < thread_count ? left[actor->thread->id] : 0;
}

// For when the intended thread is blocked, or has gone another way than in the last run.
static struct actor *draw_among(struct actor **ready, unsigned count)
{
    uint64_t tickets = 0;
    for (unsigned index = 0; index < count; index++)
        tickets += left_for(ready[index]) ?: 1;
    for (uint64_t ticket = draw_below(tickets);; ready++) {
        if (ticket < (left_for(*ready) ?: 1))
            return *ready;
        ticket -= left_for(*ready) ?: 1;
    }
}

static struct actor *pick(struct actor **ready, unsigned count)
{
    static struct actor *allowed[RP_MAX_THREADS];
    unsigned allowed_count = 0;
    uint32_t favoured = stand_in(intended);
    for (unsigned index = 0; index < count; index++) {
        struct actor *actor = ready[index];
        if (actor->thread->id == favoured ||
            !is_interesting(actor->step.address, !actor->step.hook))
            allowed[allowed_count++] = actor;
    }
    struct actor *chosen =
        allowed_count ? highest_priority(allowed, allowed_count) : draw_among(ready, count);
    if (is_interesting(chosen->step.address, !chosen->step.hook)) {
        if (left_for(chosen))
            left[chosen->thread->id]--, total--;
        if (!allowed_count || favoured == intended)
            draw_intended();
    }
    return redraw_rivals(chosen, ready, count);
}

const struct strategy surw = {.begin = begin, .pick = pick};
