// Shrinks a failing schedule: to fewer departures, and among equals to fewer switches. A departure
// is a preemption, or an unusual answer to a choice of another kind than CHOICE_THREAD.
//
// A schedule is taken as a list of stretches, each of one thread. A stretch that ends in a
// preemption ends at "the thread's nth visit to this site", which still means the same after other
// stretches have moved. Likewise an answer is for "the thread's nth choice of this kind".
//
// An edited list is only a suggestion: it is run, and what really happened is
// kept if it fails the same way and is simpler. All budgets count steps, so the result repeats.
#include "search/shrink.h"

#include "kernel/paging.h"
#include "search/knowledge.h"
#include "search/planned.h"
#include "search/report.h"
#include "search/steer.h"
#include "search/story.h"

#define MAX_STRETCHES (2 * MAX_SWITCHES)
#define MAX_ANSWERS 1024 // that an edit carries along
#define VISIT_SLOTS 262144
#define RUN_COST 300 // in steps: what a reset is worth
#define LEAST_BUDGET 2000000
#define MOST_BUDGET 20000000
#define BUDGET_IN_RUNS 100
#define FRESH_STARTS 12
#define BUDGET_FOR_FRESH_STARTS 500000
#define SCHEDULES_FOR_FRESH_STARTS 400

struct stretch {
    uint32_t thread;
    uint32_t site, visit; // NO_SITE: until it blocks or spins
    uint32_t repeats;     // of a spin that it went through
    bool is_early;        // it starts by cutting a sleep short
};

struct answer {
    uint32_t thread, kind, visit;
    uint32_t option;
};

struct schedule {
    uint64_t departures, preemptions, steps;
    unsigned count, answer_count;
    struct answer answers[MAX_ANSWERS];
    struct stretch stretches[MAX_STRETCHES];
};

static struct schedule *seen, *current, *edited;
static struct plan *best_plan;
static uint64_t best_departures = NEVER, best_preemptions, best_count;
static struct symptom symptom;
static int64_t budget;
static uint64_t step_limit;

static struct visits {
    uint32_t run, count;
} *visits;
static uint32_t run;
static unsigned position; // in `edited`
static bool has_begun;    // the stretch at that position

// The kind of an answer serves as a site too: no instruction has so low an address.
static uint32_t *visits_to(uint32_t thread, uint32_t site)
{
    struct visits *slot = &visits[scramble((uint64_t)thread << 32 | site) % VISIT_SLOTS];
    if (slot->run != run)
        *slot = (struct visits){run, 0};
    return &slot->count;
}

static void watch_turn(struct thread *self, uint32_t id)
{
    struct thread *usual = usual_next(self), *next = ready_thread(self, usual, id);
    const struct step *step = self ? &actor_of(self)->step : NULL;
    uint32_t visit = self ? ++*visits_to(self->id, step->site) : 0;
    struct stretch *last = &seen->stretches[seen->count - !!seen->count];
    if (next == self) {
        if (step->spins)
            last->repeats = max(last->repeats, actor_of(self)->repeats);
        return;
    }
    bool preempts = is_preemption(self, next, usual);
    seen->preemptions += preempts;
    seen->departures += preempts;
    if (seen->count == MAX_STRETCHES)
        return;
    if (self && !step->spins)
        last->site = step->site, last->visit = visit;
    seen->stretches[seen->count++] =
        (struct stretch){.thread = next->id, .is_early = next->state == THREAD_BLOCKED};
}

static void watch_answer(const struct choice *choice, uint32_t option)
{
    uint32_t id = choice->self->id, visit = ++*visits_to(id, choice->kind);
    if (option == choice->usual)
        return;
    seen->departures++;
    if (seen->answer_count < MAX_ANSWERS)
        seen->answers[seen->answer_count++] = (struct answer){id, choice->kind, visit, option};
}

static void watch(const struct choice *choice, uint32_t option)
{
    if (choice->kind == CHOICE_THREAD)
        watch_turn(choice->self, option);
    else
        watch_answer(choice, option);
}

// The step that `self` stands before has not been counted yet.
static bool is_reached(const struct stretch *stretch, const struct thread *self)
{
    bool is_arriving =
        self && self->id == stretch->thread && actor_of(self)->step.site == stretch->site;
    return stretch->site != NO_SITE &&
           *visits_to(stretch->thread, stretch->site) + is_arriving >= stretch->visit;
}

static struct thread *follow_stretches(struct thread *self)
{
    struct thread *usual = usual_next(self);
    const struct actor *actor = self ? actor_of(self) : NULL;
    for (; position < edited->count; position++, has_begun = false) {
        const struct stretch *stretch = &edited->stretches[position];
        if (is_reached(stretch, self) || (has_begun && !self))
            continue;
        struct thread *next = ready_thread(self, usual, stretch->thread);
        if (!next || (next->state == THREAD_BLOCKED && !stretch->is_early))
            continue;
        if (next == self && actor->step.spins && actor->repeats > stretch->repeats)
            continue;
        has_begun = true;
        return next;
    }
    return actor && !actor->step.spins ? self : usual;
}

static uint32_t follow_answers(const struct choice *choice)
{
    uint32_t id = choice->self->id, visit = *visits_to(id, choice->kind) + 1;
    for (unsigned index = 0; index < edited->answer_count; index++) {
        const struct answer *answer = &edited->answers[index];
        if (answer->thread == id && answer->kind == choice->kind && answer->visit == visit)
            return min(answer->option, choice->count - 1);
    }
    return choice->usual;
}

static uint32_t follow_edited(const struct choice *choice)
{
    return choice->kind == CHOICE_THREAD ? follow_stretches(choice->self)->id
                                         : follow_answers(choice);
}

static void begin_watching(void)
{
    run++;
    seen->count = seen->answer_count = seen->departures = seen->preemptions = 0;
}

static bool fails_the_same(struct result result)
{
    budget -= result.steps + RUN_COST;
    seen->steps = result.steps;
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
    begin_watching();
    position = has_begun = 0;
    // An edit can leave a thread waiting in a loop for one that it never lets run.
    if (symptom.outcome != OUTCOME_TIMEOUT)
        launch.step_limit = min(step_limit, 4 * current->steps + 20000);
    is_learning = false;
    write_plan(follow_edited, watch);
    bool fails = fails_the_same(run_program());
    is_learning = true;
    launch.step_limit = step_limit;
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
        differs |= first->site != NO_SITE || first->repeats;
        *first = (struct stretch){.thread = first->thread, .is_early = first->is_early};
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
        first->site = later->site;
        first->visit = later->visit;
        later->thread = RP_NONE;
        differs = true;
    }
    return differs;
}

static void begin_edit(void)
{
    edited->count = current->count;
    memcpy(edited->stretches, current->stretches, current->count * sizeof(struct stretch));
    edited->answer_count = current->answer_count;
    memcpy(edited->answers, current->answers, current->answer_count * sizeof(struct answer));
    budget -= current->count / 16;
}

static bool sweep(edit *edit, unsigned length)
{
    bool has_improved = false;
    for (unsigned first = 0; first < current->count && budget > 0;) {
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

// Halving takes many runs to get through a long schedule, of which often one end is enough.
static void keep_one_end(void)
{
    for (unsigned kept = 4; kept * 16 < current->count && budget > 0; kept *= 8) {
        begin_edit();
        run_on(edited->stretches + kept, edited->stretches + edited->count);
        if (try_edited())
            return;
        begin_edit();
        postpone(edited->stretches, edited->stretches + edited->count - kept);
        if (try_edited())
            return;
    }
}

static void descend(void)
{
    keep_one_end();
    for (bool has_improved = true; has_improved && budget > 0;) {
        has_improved = drop_answers();
        for (unsigned length = current->count; length; length = min(length / 2, current->count)) {
            has_improved |= sweep(postpone, length);
            has_improved |= sweep(run_on, length);
            has_improved |= sweep(bring_forward, length);
        }
    }
}

void shrink(uint64_t schedule)
{
    seen = allocate(sizeof *seen);
    current = allocate(sizeof *current);
    edited = allocate(sizeof *edited);
    best_plan = allocate(sizeof *best_plan);
    visits = allocate(VISIT_SLOTS * sizeof *visits);
    step_limit = launch.step_limit = search.step_limit ?: launch.step_limit;

    begin_watching();
    struct result result = run_schedule(schedule, watch);
    if (!result.has_failed)
        panic("schedule # did not fail again", schedule);
    symptom = result.symptom;
    seen->steps = result.steps;
    budget = min(max(BUDGET_IN_RUNS * result.steps, LEAST_BUDGET), MOST_BUDGET);
    struct shrunk shrunk = {.preemptions_before = seen->preemptions};
    adopt_seen();
    descend();

    // No small edit may lead from this schedule to the simplest, so others get their chance.
    unsigned starts = 0;
    budget = min(budget, BUDGET_FOR_FRESH_STARTS);
    for (unsigned tries = 1; tries <= SCHEDULES_FOR_FRESH_STARTS; tries++) {
        if (!best_departures || budget <= 0 || starts == FRESH_STARTS)
            break;
        begin_watching();
        if (fails_the_same(run_schedule(schedule + tries, watch))) {
            starts++;
            adopt_seen();
            descend();
        }
    }

    plan = best_plan;
    shrunk.preemptions = best_preemptions;
    shrunk.notes_left_out = tell_story();
    report(REPORT_SWITCHES, plan->switches, plan->count, sizeof *plan->switches);
    report(REPORT_SHRUNK, &shrunk, 1, sizeof shrunk);
}
