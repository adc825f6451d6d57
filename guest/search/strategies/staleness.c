// A weak-memory bug needs some loads to be fresh and others stale, as a flag and its data. A coin
// for each load seldom gets all of them right. So most runs toss one for each instruction, variable
// or thread, and keep to it.
#include "search/strategies/staleness.h"

#include "search/strategies/strategy.h"

#define PLACING_RUNS 4 // one run in this many also puts stores before ones that are already there

enum grouping {
    BY_ACCESS,
    BY_SITE,
    BY_ADDRESS,
    BY_THREAD_AND_SITE,
    GROUPINGS,
};

static enum grouping grouping;
static uint64_t salt, odds;
static bool takes_oldest, places_stores;

void begin_staleness(void)
{
    if (settings.memory_model == MODEL_SC)
        return;
    grouping = draw_below(GROUPINGS);
    salt = draw();
    odds = 1 << draw_below(grouping == BY_ACCESS ? 5 : 3);
    odds += grouping != BY_ACCESS;
    takes_oldest = draw_below(2);
    places_stores = !draw_below(PLACING_RUNS);
    // Under tso one fresh load makes all earlier stores visible, so it pays to have none.
    if (settings.memory_model == MODEL_TSO && draw_below(2))
        odds = 1, takes_oldest = true;
}

static uint64_t group_of(const struct thread *thread)
{
    const struct step *step = &actor_of(thread)->step;
    return grouping == BY_ACCESS    ? draw()
           : grouping == BY_SITE    ? step->site
           : grouping == BY_ADDRESS ? step->address
                                    : (uint64_t)thread->id << 32 | step->site;
}

uint32_t draw_staleness(const struct choice *choice)
{
    if (choice->kind == CHOICE_PLACE)
        return places_stores ? draw_below(choice->count) : 0;
    uint64_t state = salt ^ group_of(choice->self);
    if (next_random(&state) % odds)
        return 0;
    return takes_oldest ? choice->count - 1 : 1 + draw_below(choice->count - 1);
}
