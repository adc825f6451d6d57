// A detour holds one thread back before a step, until another has taken a step that conflicts with
// it. Before that the run follows the failing plan, and after it that plan's stretches.
#include "search/detours.h"

#include "kernel/pages.h"
#include "search/planned.h"
#include "search/report.h"
#include "search/story.h"
#include "search/stretches.h"

#define BUDGET 6000000 // steps
#define SPARE_STEPS 20000
#define TRIES_AFTER_A_PASS 12

static const struct plan *failing_plan;
static struct detour detour;
static struct detoured outcome;
static uint64_t held_at, hold, longest_hold; // in steps
static enum {
    BEFORE,
    HOLDING,
    OVERTAKEN,
    AFTER,
    IN_VAIN,
} stage;

static bool is_at_detour(const struct thread *thread)
{
    return stage == BEFORE && thread && thread->id == detour.thread &&
           actor_of(thread)->steps == detour.own_step;
}

static bool overtakes(const struct thread *thread)
{
    const struct step *step = &actor_of(thread)->step;
    const struct step held = {
        .address = detour.address, .size = detour.size, .writes = detour.writes};
    return (detour.other == RP_NONE || detour.other == thread->id) &&
           (detour.call ? step->call == detour.call : conflict(step, &held));
}

// The thread that is to come first goes at once, which leaves all else in its order.
static struct thread *awaited(struct thread *self)
{
    struct thread *other = detour.other == RP_NONE ? NULL : find_thread(detour.other);
    bool is_ready = other && other->state == THREAD_RUNNABLE && (other == self || other->queue);
    return is_ready && !is_spinning(actor_of(other), 1) ? other : NULL;
}

// Null if nothing else can happen.
static struct thread *stand_in(struct thread *self)
{
    struct thread *other = run_queue.first == held_back ? held_back->next : run_queue.first;
    self = self == held_back ? NULL : self;
    if (self && !actor_of(self)->step.spins)
        return self;
    return first_in_line() ?: other ?: wakeable_sleeper() ?: self;
}

static uint32_t choose_thread(struct thread *self, uint32_t option)
{
    struct thread *usual = usual_next(self), *next = ready_thread(self, usual, option) ?: usual;
    if (stage == OVERTAKEN) {
        next = held_back;
        stage = AFTER;
    } else if (is_at_detour(next)) {
        held_back = next;
        held_at = steps_taken();
        stage = HOLDING;
    }
    if (stage == HOLDING) {
        struct thread *other = awaited(self) ?: next == held_back ? stand_in(self) : next;
        hold = steps_taken() - held_at;
        next = other ?: next;
        stage = !other || hold > longest_hold ? IN_VAIN : overtakes(next) ? OVERTAKEN : HOLDING;
        outcome.other = next->id;
        outcome.other_step = actor_of(next)->steps;
    }
    held_back = stage == HOLDING || stage == OVERTAKEN ? held_back : NULL;
    return next->id;
}

static uint32_t follow_detour(const struct choice *choice)
{
    uint32_t option = follow_schedule(choice);
    if (stage == BEFORE) // stretches are only a suggestion
        option = answer_from(failing_plan, choice);
    if (!detour.is_answer)
        return choice->kind == CHOICE_THREAD ? choose_thread(choice->self, option) : option;
    if (choice->kind == CHOICE_THREAD || option == choice->usual || !is_at_detour(choice->self))
        return option;
    stage = AFTER;
    return choice->usual;
}

static struct schedule *failing, *seen;
static uint64_t spent;

static bool passes(uint32_t number)
{
    rp_file_read(rp_file_find(DETOURS_FILE), number * sizeof detour, &detour, sizeof detour);
    stage = BEFORE;
    held_back = NULL;
    hold = 0;
    struct result result = try_guide(follow_detour, failing, seen);
    spent += result.steps;
    return stage == AFTER && !result.has_failed && result.symptom.outcome == OUTCOME_EXIT;
}

// A long hold changes more than one ordering, so a later detour wins if its hold is far shorter.
static uint32_t best_detour(void)
{
    uint32_t best = RP_NONE;
    for (uint64_t end = search.end, to_beat = NEVER; outcome.tried < end && to_beat;) {
        if (passes(outcome.tried++) && hold < to_beat) {
            best = outcome.tried - 1;
            end = min(end, outcome.tried + TRIES_AFTER_A_PASS);
            to_beat = hold / 8;
        }
        end = spent < BUDGET ? end : 0;
    }
    return best;
}

void try_detours(void)
{
    failing = allocate(sizeof *failing);
    seen = allocate(sizeof *seen);
    step_cutoff = search.step_limit ?: NEVER;
    prepare_stretches(search.step_limit);
    watch_plan(failing);
    failing_plan = plan;
    plan = allocate(sizeof *plan);
    longest_hold = 2 * failing->steps + SPARE_STEPS;
    step_cutoff = search.step_limit ?: 2 * longest_hold;
    outcome.passing = best_detour();
    if (outcome.passing != RP_NONE && outcome.passing != outcome.tried - 1 &&
        !passes(outcome.passing))
        panic("detour # did not pass again", outcome.passing);
    if (outcome.passing != RP_NONE) {
        tell_story((struct symptom){OUTCOME_EXIT, 0, 0, false, 0});
        report(REPORT_SWITCHES, plan->switches, plan->count, sizeof *plan->switches);
    }
    report(REPORT_DETOURED, &outcome, 1, sizeof outcome);
}
