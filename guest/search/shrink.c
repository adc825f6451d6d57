// Shrinks a failing schedule: to fewer departures, and among equals to fewer switches.
//
// An edited schedule is run, and what really happened is kept if it fails the same way and is
// simpler. All budgets count steps, so the result repeats.
#include "search/shrink.h"

#include "kernel/pages.h"
#include "search/report.h"
#include "search/steer.h"
#include "search/story.h"
#include "search/stretches.h"

#define RUN_COST 300 // in steps: what a reset is worth
#define LEAST_BUDGET 2000000
#define MOST_BUDGET 20000000
#define MOST_BUDGET_FOR_DEPARTURES 60000000
#define BUDGET_IN_RUNS 100
#define FRESH_STARTS 12
#define BUDGET_FOR_FRESH_STARTS 500000
#define SCHEDULES_FOR_FRESH_STARTS 400

static struct schedule *seen, *current, *edited;
static struct plan *best_plan;
static uint64_t best_departures = NEVER, best_preemptions, best_count;
static struct symptom symptom;
static int64_t budget, reserve; // the last of the budget is only for dropping departures

static bool fails_the_same(struct result result)
{
    budget -= result.steps + RUN_COST;
    return result.has_failed && is_same(result.symptom, symptom);
}

static bool is_simpler(const struct schedule *schedule, uint64_t departures, uint64_t count)
{
    return schedule->departures != departures ? schedule->departures < departures
                                              : schedule->count < count;
}

static void adopt_seen(void)
{
    struct schedule *old = current;
    current = seen;
    seen = old;
    if (is_simpler(current, best_departures, best_count)) {
        best_departures = current->departures;
        best_preemptions = current->preemptions;
        best_count = current->count;
        memcpy(best_plan, plan, sizeof plan->count + plan->count * sizeof *plan->switches);
    }
}

static bool try_edited(void)
{
    // An edit can leave a thread waiting in a loop for one that it never lets run.
    uint64_t cutoff = step_cutoff;
    if (!is_at_limit(symptom))
        step_cutoff = 4 * current->steps + 20000;
    bool fails = fails_the_same(try_guide(follow_schedule, edited, seen));
    step_cutoff = cutoff;
    if (!fails || !is_simpler(seen, current->departures, current->count))
        return false;
    adopt_seen();
    return true;
}

// Each edit changes the stretches from `first` to `end`, and says whether that made a difference.
typedef bool edit(struct stretch *first, struct stretch *end);

// Their steps move on to each thread's next stretch.
static bool postpone(struct stretch *first, struct stretch *end)
{
    for (; first < end; first++)
        first->thread = RP_NONE;
    return true;
}

static bool run_on(struct stretch *first, struct stretch *end)
{
    bool differs = false;
    for (; first < end; first++) {
        differs |= first->ending == ENDS_PREEMPTED || first->repeats;
        first->ending = first->ending == ENDS_PREEMPTED ? ENDS_BLOCKED : first->ending;
        first->repeats = 0;
    }
    return differs;
}

// The first takes in its thread's others in the range, or if there are none, the next after it.
static bool bring_forward(struct stretch *first, struct stretch *end)
{
    bool differs = false;
    struct stretch *last = edited->stretches + edited->count;
    for (struct stretch *later = first + 1; later < (differs ? end : last); later++) {
        if (later->thread != first->thread)
            continue;
        first->end = later->end;
        first->ending = later->ending;
        later->thread = RP_NONE;
        differs = true;
    }
    return differs;
}

static void begin_edit(void)
{
    edited->patience = current->patience;
    edited->count = current->count;
    memcpy(edited->stretches, current->stretches, current->count * sizeof(struct stretch));
    edited->answer_count = current->answer_count;
    memcpy(edited->answers, current->answers, current->answer_count * sizeof(struct answer));
    budget -= current->count / 16;
}

static bool sweep(edit *edit, unsigned length)
{
    bool has_improved = false;
    for (unsigned first = 0; first < current->count && budget > reserve;) {
        begin_edit();
        struct stretch *end = edited->stretches + min(first + length, current->count);
        if (edit(edited->stretches + first, end) && try_edited())
            has_improved = true;
        else
            first += length;
    }
    return has_improved;
}

// Lets choices go the usual way, in ever shorter ranges.
static bool drop_answers(void)
{
    bool has_improved = false;
    for (unsigned length = current->answer_count; length; length /= 2) {
        for (unsigned first = 0; first < current->answer_count && budget > 0;) {
            begin_edit();
            for (unsigned at = first; at < min(first + length, current->answer_count); at++)
                edited->answers[at].thread = RP_NONE;
            if (try_edited())
                has_improved = true;
            else
                first += length;
        }
    }
    return has_improved;
}

// Edits the stretches around the preemptions from number `first` to `end`, so that none is left.
static bool drop_preemptions(edit *edit, uint64_t first, uint64_t end)
{
    begin_edit();
    struct stretch *from = NULL, *to = NULL;
    uint64_t number = 0;
    for (unsigned index = 1; index < edited->count && number < end; index++) {
        struct stretch *next = &edited->stretches[index];
        if ((!next->is_early && next[-1].ending != ENDS_PREEMPTED) || number++ < first)
            continue;
        from = from ?: next - 1;
        to = next;
        next->is_early = false;
    }
    if (!from || budget <= 0)
        return false;
    edit(from, to);
    return try_edited();
}

// Halving takes many runs to get through a long schedule, of which often one end is enough.
static void keep_one_end(void)
{
    for (uint64_t kept = 1, all = current->preemptions; 4 * kept < all; kept *= 4)
        if (drop_preemptions(postpone, 0, all - kept) || drop_preemptions(run_on, kept, all))
            return;
}

// The cost of this grows with the preemptions, however many other switches lie between them.
static bool thin_out(void)
{
    bool has_improved = false;
    for (uint64_t length = current->preemptions; length;) {
        for (uint64_t first = 0; first < current->preemptions && budget > 0;) {
            if (drop_preemptions(postpone, first, first + length) ||
                drop_preemptions(run_on, first, first + length))
                has_improved = true;
            else
                first += length;
        }
        length = length == 1 ? 0 : (min(length, current->preemptions) + 1) / 2;
    }
    return has_improved;
}

static void descend(void)
{
    keep_one_end();
    for (bool has_improved = true; has_improved && budget > 0;) {
        has_improved = drop_answers();
        if (thin_out())
            has_improved = true;
        if (current->departures <= 1) // little more than switches is left to gain
            reserve = max(reserve, budget - LEAST_BUDGET);
        for (unsigned length = current->count; length; length = min(length / 2, current->count)) {
            has_improved |= sweep(postpone, length);
            has_improved |= sweep(run_on, length);
            has_improved |= sweep(bring_forward, length);
        }
    }
}

// No small edit may lead from one schedule to the simplest, so others get their chance.
static void start_afresh(uint64_t schedule)
{
    budget = min(budget - reserve, BUDGET_FOR_FRESH_STARTS);
    reserve = 0;
    for (unsigned tries = 1, starts = 0; tries <= SCHEDULES_FOR_FRESH_STARTS; tries++) {
        if (!best_departures || budget <= 0 || starts == FRESH_STARTS)
            break;
        if (fails_the_same(run_schedule(schedule + tries))) {
            starts++;
            watch_plan(seen);
            adopt_seen();
            descend();
        }
    }
}

// A boot with a plan shrinks that. The schedule then only teaches the fresh starts.
static struct result run_failure(uint64_t schedule)
{
    struct result result = run_schedule(schedule);
    if (!rp_file_find(PLAN_FILE))
        return result;
    load_plan();
    follow_plan(NULL);
    return run_program();
}

void shrink(uint64_t schedule)
{
    step_cutoff = search.step_limit ?: NEVER;
    struct result result = run_failure(schedule);
    if (!result.has_failed && search.step_limit)
        return; // the harness asks again without a cutoff
    if (!result.has_failed)
        panic("schedule # did not fail again", schedule);
    symptom = result.symptom;
    budget = min(max(BUDGET_IN_RUNS * result.steps, LEAST_BUDGET), MOST_BUDGET_FOR_DEPARTURES);
    budget = share.is_hurried ? LEAST_BUDGET : budget;
    reserve = max(budget - MOST_BUDGET, 0);

    seen = allocate(sizeof *seen);
    current = allocate(sizeof *current);
    edited = allocate(sizeof *edited);
    best_plan = allocate(sizeof *best_plan);
    prepare_stretches(is_at_limit(symptom));
    watch_plan(seen);
    struct shrunk shrunk = {.preemptions_before = seen->preemptions};
    adopt_seen();
    descend();
    start_afresh(schedule);

    plan = best_plan;
    step_cutoff = NEVER; // the story is of the run that will be recorded
    shrunk.preemptions = best_preemptions;
    tell_story(symptom);
    report(REPORT_SWITCHES, plan->switches, plan->count, sizeof *plan->switches);
    report(REPORT_SHRUNK, &shrunk, 1, sizeof shrunk);
}
