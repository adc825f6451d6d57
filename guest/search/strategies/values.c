// Guidance by what runs reach. A milestone is something that a run has got to, such as this
// instruction leaving that value in memory. For each, the round keeps the plan that got there in
// the fewest turns. A run follows one of those plans, and goes its own way from there.
//
// So a bug that needs many switches, each at the right moment, is approached a few at a time.
#include "kernel/pages.h"
#include "search/planned.h"
#include "search/strategies/strategy.h"

#define MAX_MILESTONES 4096 // of each view
#define SLOTS (4 * MAX_MILESTONES)
#define SITE_SLOTS 512
#define MOST_AT_A_SITE 64 // so that a counter or a checksum does not fill a view
#define MAX_KEPT_SWITCHES (4 * MAX_SWITCHES)
#define MOST_STEPS_WATCHED 4096 // in a run
#define RIVALS 3                // the other threads that a step is paired with
#define CANDIDATES 128          // for a start

// No one kind of milestone shows the way to every bug, so each run goes by one of several.
enum view_name {
    VALUE,           // that a step reads or leaves
    VALUE_AND_PLACE, // that a step writes, and where another thread stands meanwhile
    TWO_PATHS,       // that two threads have taken through the code
    VIEWS,
};

struct milestone {
    uint64_t key, turn;
    uint32_t first_switch, switch_count; // among those kept
    uint32_t starts;                     // of runs from here, since its plan last got shorter
    uint32_t visits, last_run;           // by runs that came upon it by themselves
};

static struct view {
    unsigned count;
    uint16_t at_site[SITE_SLOTS];
    uint32_t slots[SLOTS]; // an index into `milestones` plus 1, and above it a part of the key
    struct milestone milestones[MAX_MILESTONES];
} *views;

static struct planned_switch *kept;
static uint32_t kept_count, run;

// What a thread has done, of the steps that matter.
struct trail {
    uint64_t path, turn;
    uint32_t site, run;
};

static struct trail trails[RP_MAX_THREADS];

static struct this_run {
    const struct planned_switch *next, *end; // of the plan that it follows
    uint32_t switches_to_keep, steps_watched;
    const struct actor *running, *held;
    const struct actor *mover; // whose step, which matters, is under way
    struct step move;
    struct trail *latest[RIVALS + 1]; // of different threads, the latest first
    bool is_to_hold, is_by_pos;
    uint32_t stay_odds;
} now;

static void begin_round(void)
{
    views = views ?: allocate(VIEWS * sizeof *views);
    kept = kept ?: allocate(MAX_KEPT_SWITCHES * sizeof *kept);
    for (struct view *view = views; view < views + VIEWS; view++)
        if (view->count)
            memset(view, 0, offsetof(struct view, milestones));
    kept_count = 0;
}

RP_INLINE struct milestone *milestone_at(struct view *view, uint32_t site, uint64_t key)
{
    unsigned slot = key % SLOTS;
    uint32_t tag = key >> 32 & -SLOTS;
    for (uint32_t entry; (entry = view->slots[slot]); slot = (slot + 1) % SLOTS)
        if ((entry & -SLOTS) == tag && view->milestones[entry % SLOTS - 1].key == key)
            return &view->milestones[entry % SLOTS - 1];
    uint16_t *at_site = &view->at_site[site % SITE_SLOTS];
    if (view->count == MAX_MILESTONES || *at_site >= MOST_AT_A_SITE)
        return NULL;
    ++*at_site;
    view->milestones[view->count] = (struct milestone){.key = key, .turn = NEVER};
    view->slots[slot] = tag | ++view->count;
    return &view->milestones[view->count - 1];
}

// Of plans that are equally short, each has its time, since some may lead nowhere.
RP_INLINE void reach(enum view_name name, uint64_t what, uint64_t beside)
{
    uint64_t turn = turns_taken(), key = scramble(scramble(what) + beside);
    struct milestone *milestone = milestone_at(&views[name], scramble(now.move.site), key);
    if (!milestone || milestone->last_run == run)
        return;
    milestone->last_run = run;
    milestone->visits++;
    if (turn < milestone->turn)
        milestone->starts = 0;
    else if (turn > milestone->turn || draw_below(milestone->visits))
        return;
    milestone->turn = turn;
    milestone->first_switch = kept_count;
    milestone->switch_count = now.switches_to_keep = plan->count;
}

static struct trail *trail_of(const struct actor *actor)
{
    struct trail *trail = &trails[actor->thread->id % RP_MAX_THREADS];
    if (trail->run != run)
        *trail = (struct trail){.path = actor->thread->id, .run = run};
    return trail;
}

static void put_first(struct trail *trail)
{
    struct trail *moved = trail;
    for (unsigned index = 0; index <= RIVALS; index++) {
        struct trail *displaced = now.latest[index];
        now.latest[index] = moved;
        if (displaced == trail)
            return;
        moved = displaced;
    }
}

// No other thread has run since the step, so its value is there, unless a skimmed store followed.
RP_INLINE void finish_move(void)
{
    const struct step *step = &now.move;
    struct trail *trail = trail_of(now.mover);
    trail->path = scramble(trail->path + step->site);
    trail->site = step->site;
    trail->turn = turns_taken();
    put_first(trail);
    if (trail->turn <= dictated_turns || now.steps_watched++ >= MOST_STEPS_WATCHED)
        return;
    uint64_t value = step->hook ? peek(step->address, step->size) : 0;
    value = scramble(scramble(step->address << 24 ^ step->site) + value);
    reach(VALUE, value, 0);
    for (unsigned index = 1; index <= RIVALS && now.latest[index]; index++) {
        if (step->writes)
            reach(VALUE_AND_PLACE, value, now.latest[index]->site);
        reach(TWO_PATHS, trail->path, now.latest[index]->path);
    }
}

// Few runs should have started there, and few should have got there.
static uint64_t wear_of(const struct milestone *milestone)
{
    uint64_t commonness = 32 - __builtin_clz(milestone->visits + 1);
    return (milestone->starts + 1ul) * commonness;
}

static void choose_start(struct view *view)
{
    struct milestone *best = NULL;
    uint64_t least_wear = NEVER;
    for (unsigned tries = min(CANDIDATES, 2 * view->count); tries; tries--) {
        struct milestone *candidate = &view->milestones[draw_below(view->count)];
        uint64_t wear = wear_of(candidate);
        if (wear < least_wear)
            best = candidate, least_wear = wear;
    }
    if (!best)
        return;
    best->starts++;
    now.next = kept + best->first_switch;
    now.end = now.next + best->switch_count;
    uint64_t back = draw_below(1 << draw_below(3)); // its last turns may have led it astray
    dictated_turns = best->turn - min(best->turn, back);
}

static void begin(void)
{
    if (kept_count + MAX_SWITCHES > MAX_KEPT_SWITCHES)
        begin_round();
    run++;
    now = (struct this_run){0};
    choose_start(&views[draw_below(2) ? VALUE : draw_below(2) ? VALUE_AND_PLACE : TWO_PATHS]);
    now.is_to_hold = dictated_turns && draw_below(2);
    now.is_by_pos = draw_below(2);
    now.stay_odds = 1 << draw_below(4);
}

static void end(void)
{
    memcpy(kept + kept_count, plan->switches, now.switches_to_keep * sizeof *kept);
    kept_count += now.switches_to_keep;
}

// A thread that has been stopped for long may be what the milestone is about, so it stays stopped.
static void hold_the_idlest(struct actor **ready, unsigned count)
{
    now.is_to_hold = false;
    now.held = ready[0];
    for (unsigned index = 1; index < count; index++)
        if (trail_of(ready[index])->turn < trail_of(now.held)->turn)
            now.held = ready[index];
}

static struct actor *pick(struct actor **ready, unsigned count)
{
    if (now.is_to_hold)
        hold_the_idlest(ready, count);
    for (unsigned index = 0; index < count && count > 1; index++)
        if (ready[index] == now.held)
            ready[index] = ready[--count];
    if (now.is_by_pos)
        return pos.pick(ready, count);
    bool stays = ready[count - 1] == now.running && draw_below(now.stay_odds);
    return stays ? ready[count - 1] : random_walk.pick(ready, count);
}

RP_INLINE uint64_t dictated_option(uint32_t usual)
{
    return now.next < now.end && now.next->turn == turns_taken() ? now.next++->thread : usual;
}

// A run may have another patience than the one that it follows, and so leave its plan.
static uint32_t overrule(const struct choice *choice, uint32_t answer)
{
    if (turns_taken() >= dictated_turns)
        return answer;
    uint64_t option = dictated_option(choice->usual);
    if (option >= choice->count)
        dictated_turns = 0;
    return option < choice->count && choice->kind != CHOICE_PATIENCE ? option : answer;
}

static OWN_PAGE struct thread *overrule_thread(struct thread *self, struct thread *usual,
                                               struct thread *next)
{
    if (turns_taken() < dictated_turns) {
        struct thread *dictated = ready_thread(self, usual, dictated_option(usual->id));
        dictated_turns = dictated ? dictated_turns : 0;
        next = dictated ?: next;
    }
    if (now.mover)
        finish_move();
    now.running = actor_of(next);
    now.mover = matters(now.running) ? now.running : NULL;
    now.move = now.running->step;
    return next;
}

const struct strategy values = {
    .pick = pick,
    .begin_round = begin_round,
    .begin = begin,
    .end = end,
    .overrule_thread = overrule_thread,
    .overrule = overrule,
};
