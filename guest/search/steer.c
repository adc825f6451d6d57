// Runs one schedule under a strategy, and spares every strategy the same chores: steps that do not
// matter are taken at once, spinners rest, and now and then a sleeper's time passes early.
#include "search/steer.h"

#include "kernel/objects.h"
#include "search/linger.h"
#include "search/planned.h"
#include "search/skim.h"
#include "search/strategies/staleness.h"
#include "search/strategies/strategy.h"
#include "search/waiting.h"

#define USUAL_PATIENCE 2   // repeats of a spin, before the thread rests
#define STALE_READS 16     // count as one repeat, in a loop that also writes
#define WATCH_SPAN 8       // reads of other variables, before one of those is watched instead
#define LOOSE_DECISIONS 64 // taken at random after a time slice, so that nobody starves
#define HURRIED_RUNS 2     // one run in this many lets sleeps end early
#define CHECKED_GUESSER 8  // of a round's runs in which the clock jumps on a guess
#define CHECKING_PATIENCE 10
#define PLAIN_SCHEDULES 100   // of a search, in which most bugs show, before `values` joins the mix
#define LONG_RUN 4096         // steps that matter, with which it has too many places to start from
#define RUNS_TO_LEARN_ALL 100 // with no new site
#define LESSON_ODDS 8         // for a run after those
#define HANG_IN_PASSES 10
#define SHORTEST_HANG 100000
#define CHECKING_STEPS 500000 // more than that run took

static const struct strategy *const named[] = {
    [STRATEGY_RANDOM] = &random_walk,
    [STRATEGY_PCT] = &pct,
    [STRATEGY_POS] = &pos,
    [STRATEGY_SURW] = &surw,
    [STRATEGY_READS_FROM] = &reads_from,
    [STRATEGY_PAUSE] = &pause,
    [STRATEGY_VALUES] = &values,
};
static const struct strategy *const mix[] = {
    &pos, &reads_from, &pause, &surw, &random_walk, &pause, &reads_from, &surw, &pct,
};

bool is_steering;

static const struct strategy *strategy;
static uint32_t patience, hurry_odds, spurious_odds, loose_decisions;
static uint64_t unsteered; // steps that matter, before the strategy takes over

// What this round has learnt about runs as a whole, and what the first schedule did.
static struct lessons {
    uint32_t clock_patience, guessers;
    struct symptom last_checked;
    uint64_t longest_pass;
    bool has_hung;
} lessons, first_lessons;
static struct lingering first_lingering;

RP_INLINE void count_stale_reads(struct actor *actor)
{
    const struct step *step = &actor->step;
    bool is_watched = step->address == actor->watched;
    if (!(step->hook & RP_HOOK_READ) || (!is_watched && actor->watched_age++ < WATCH_SPAN))
        return;
    uint64_t value = peek(step->address, step->size);
    actor->stale_reads = is_watched && value == actor->watched_value ? actor->stale_reads + 1 : 0;
    actor->watched = step->address;
    actor->watched_size = step->size;
    actor->watched_value = value;
    actor->watched_age = 0;
}

static bool is_resting(const struct actor *actor)
{
    return is_spinning(actor, patience) ||
           (actor->stale_reads >= STALE_READS * patience && !actor->watched_age &&
            peek(actor->watched, actor->watched_size) == actor->watched_value);
}

RP_INLINE const struct object *needed_by(struct thread *thread, const struct step *step)
{
    bool acquires = step->call == RP_SYNC_LOCK || step->call == RP_SYNC_SEM_WAIT;
    if (!acquires || thread->frame->rdx & (RP_TRY | RP_TIMED))
        return NULL;
    const struct object *object = object_at(step->address);
    return object->holder == thread->id ? NULL : object;
}

// Most of what makes a thread ready is settled once it stands before its step.
RP_INLINE enum readiness readiness_of(const struct actor *actor)
{
    bool may_rest = actor->repeats >= patience || actor->stale_reads >= STALE_READS * patience;
    if (may_rest || actor->step.call == RP_SYS_EXIT || actor->step.call == RP_SYNC_SEM_WAIT)
        return READY_PERHAPS;
    return actor->needed ? READY_WITH_LOCK : READY_SURELY;
}

static OUTLINED bool is_ready_after_all(const struct actor *actor)
{
    const struct object *object = actor->needed;
    if (actor->thread == lingerer || is_resting(actor))
        return false;
    return !object || (actor->step.call == RP_SYNC_SEM_WAIT ? object->count : !is_held(object));
}

// A thread that would only block is no choice: the order of the waiters is still open.
RP_INLINE bool is_ready(const struct actor *actor)
{
    if (actor->readiness == READY_WITH_LOCK)
        return !is_held(actor->needed);
    return actor->readiness != READY_PERHAPS || is_ready_after_all(actor);
}

// The thread is about to wait on a condition, so its next step is to take the mutex again.
OUTLINED void await_mutex(struct actor *actor)
{
    struct thread *thread = actor->thread;
    const struct object *mutex = object_at(thread->frame->rsi);
    actor->needed = mutex;
    actor->step.address = mutex->address;
    actor->readiness = READY_PERHAPS;
}

// Or else the loose decisions would be all that a slice of skimmed steps has.
INLINED void note_unsteered(uint64_t choices)
{
    loose_decisions -= min(loose_decisions, choices);
}

static OUTLINED struct actor *pick_loosely(struct actor **ready, unsigned count)
{
    loose_decisions--;
    return random_walk.pick(ready, count);
}

RP_INLINE struct thread *decide_next(struct thread *self, struct thread *usual, bool may_sleep)
{
    static struct actor *ready[RP_MAX_THREADS];
    unsigned count = 0;
    for (struct thread *thread = run_queue.first; thread; thread = thread->next) {
        struct actor *actor = actor_of(thread);
        if (!matters(actor))
            return thread; // it has just started or woken: see what it will do
        if (is_ready(actor))
            ready[count++] = actor;
    }
    if (self && is_ready(actor_of(self)))
        ready[count++] = actor_of(self);
    if (!count)
        return lingerer ? last_to_linger_for(self, usual) : usual;
    struct thread *sleeper = may_sleep && hurry_odds ? wakeable_sleeper() : NULL;
    if (sleeper && !draw_below(hurry_odds))
        return sleeper;
    if (!loose_decisions)
        return strategy->pick(ready, count)->thread;
    return pick_loosely(ready, count)->thread;
}

RP_INLINE struct thread *propose_next(struct thread *self, struct thread *usual, bool may_sleep)
{
    if (rp_rarely(lingerer) && has_lingered_enough(self))
        return lingerer;
    // So that each thread shows whether it waits.
    bool is_plain = may_sleep && waiting.is_jump_due && !lingerer;
    if (self) {
        struct actor *actor = actor_of(self);
        if (!actor->step.is_late && !step_matters(&actor->step)) {
            actor->readiness = READY_AT_ONCE;
            return is_plain ? usual : self;
        }
        if (actor->step.call == RP_SYS_EXIT)
            note_exit(self);
        if (actor->step.is_late)
            loose_decisions = LOOSE_DECISIONS;
        actor->needed = needed_by(self, &actor->step);
        count_stale_reads(actor);
        actor->readiness = readiness_of(actor);
        if (unsteered)
            unsteered--;
    }
    if (((unsteered || is_plain) && !lingerer) || turns_taken() < dictated_turns)
        return usual;
    return decide_next(self, usual, may_sleep);
}

RP_INLINE struct thread *steer_threads(struct thread *self, struct thread *usual, bool may_sleep)
{
    struct thread *next = propose_next(self, usual, may_sleep);
    return strategy->overrule_thread ? strategy->overrule_thread(self, usual, next) : next;
}

INLINED struct thread *steer_routinely(struct thread *self)
{
    struct thread *usual = usual_next(self);
    struct thread *next = is_plan_full() ? usual : steer_threads(self, usual, false);
    write_answer(usual->id, next->id);
    return next;
}

INLINED bool may_go_unsteered(void)
{
    return !lingerer && turns_taken() >= dictated_turns;
}

static uint32_t draw_answer(const struct choice *choice)
{
    if (choice->kind == CHOICE_SPURIOUS)
        return !draw_below(spurious_odds);
    if (is_of_model(choice))
        return draw_staleness(choice);
    return choice->kind == CHOICE_PATIENCE ? lessons.clock_patience : draw_below(choice->count);
}

static uint32_t steer(const struct choice *choice)
{
    if (choice->kind == CHOICE_THREAD)
        return steer_threads(choice->self, usual_next(choice->self), true)->id;
    uint32_t answer = draw_answer(choice);
    return strategy->overrule ? strategy->overrule(choice, answer) : answer;
}

static const struct strategy *next_in_mix(uint64_t number)
{
    unsigned count = sizeof mix / sizeof *mix;
    if (number < PLAIN_SCHEDULES)
        return mix[number % count];
    unsigned thirds_by_values = known.decisions < LONG_RUN ? 2 : 1;
    return number % 3 < thirds_by_values ? &values : mix[number / 3 % count];
}

// Only `values` can do without what its own run teaches.
static bool is_lesson_due(uint64_t number)
{
    return known.runs - known.last_new_site < RUNS_TO_LEARN_ALL ||
           scramble(number) % LESSON_ODDS == 0;
}

static struct result run_steered(uint64_t number)
{
    seed_draws(number);
    strategy = named[search.strategy] ?: next_in_mix(number);
    // A loop that gives up after some tries looks like a spin until then.
    patience = draw_below(8) ? USUAL_PATIENCE : USUAL_PATIENCE << draw_below(10);
    hurry_odds = draw_below(HURRIED_RUNS) ? 0 : 1 << draw_below(5);
    loose_decisions = dictated_turns = 0;
    // A thread has few spurious events to spend, so a longer run has to save some for its end.
    if (settings.checks & CHECK_SPURIOUS)
        spurious_odds = 2u << draw_below(32 - __builtin_clz(known.decisions / 4 + 1));
    // A plan has room for only part of a very long run, so that part moves about.
    unsteered = known.decisions > MAX_SWITCHES ? draw_below(known.decisions) : 0;
    unsteered -= min(unsteered, MAX_SWITCHES / 2);
    begin_staleness();
    if (strategy->begin)
        strategy->begin();
    write_plan(steer, NULL);
    is_learning = strategy != &values || is_lesson_due(number);
    is_steering = true;
    struct result result = run_program();
    is_steering = false;
    is_learning = true;
    learn_from_lingering();
    if (strategy->end)
        strategy->end();
    return result;
}

// A wrong guess can make a sound program fail, as when it wakes a watchdog. So a run that failed
// after one is repeated with all patience. A wrong guess can also hide a bug, so one run of a round
// that passed is repeated with some.
static bool raise_patience(struct result result)
{
    bool is_suspect = result.has_failed && !is_same(result.symptom, lessons.last_checked);
    if (!waiting.has_guessed || (++lessons.guessers != CHECKED_GUESSER && !is_suspect))
        return false;
    uint32_t needed = is_suspect
                          ? measure_patience(MOST_PATIENCE, NEVER)
                          : measure_patience(CHECKING_PATIENCE, result.steps + CHECKING_STEPS);
    if (needed > lessons.clock_patience) {
        lessons.clock_patience = needed;
        return true;
    }
    if (is_suspect)
        lessons.last_checked = result.symptom;
    return false;
}

static void begin_strategies(void)
{
    for (unsigned index = 0; index < sizeof named / sizeof *named; index++)
        if (named[index] && named[index]->begin_round)
            named[index]->begin_round();
    begin_skimming_round();
}

void begin_later_round(void)
{
    recall_knowledge();
    lessons = first_lessons;
    lingering = first_lingering;
    begin_strategies();
}

static void begin_search(void)
{
    forget_everything();
    lessons = (struct lessons){0};
    lingering = (struct lingering){0};
    begin_strategies();
}

// Once a run has reached the step limit, there is little to gain from waiting for others to.
struct result run_schedule(uint64_t number)
{
    if (!number)
        begin_search();
    uint64_t cutoff = step_cutoff;
    if (lessons.has_hung && lessons.longest_pass)
        step_cutoff = min(cutoff, max(HANG_IN_PASSES * lessons.longest_pass, SHORTEST_HANG));
    struct result result;
    do
        result = run_steered(number);
    while (raise_patience(result));
    step_cutoff = cutoff;

    lessons.has_hung |= result.has_failed && is_at_limit(result.symptom);
    if (result.symptom.outcome != OUTCOME_TIMEOUT)
        lessons.longest_pass = max(lessons.longest_pass, result.steps);
    if (!number) {
        keep_knowledge();
        first_lessons = lessons;
        first_lingering = lingering;
    }
    return result;
}

uint64_t longest_pass(void)
{
    return lessons.longest_pass;
}
