// A detour holds one thread back before a step, until another has taken a step that conflicts with
// it. Before and after that, the run follows the stretches of the failing schedule.
#include "search/detours.h"

#include "kernel/paging.h"
#include "search/planned.h"
#include "search/report.h"
#include "search/story.h"
#include "search/stretches.h"

#define BUDGET 6000000 // steps
#define SPARE_STEPS 20000

static struct detour detour;
static struct detoured outcome;
static uint64_t held_until, longest_hold;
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
        held_until = steps_taken() + longest_hold;
        stage = HOLDING;
    }
    if (stage == HOLDING) {
        struct thread *other = next == held_back ? stand_in(self) : next;
        next = other ?: next;
        stage = !other || steps_taken() > held_until ? IN_VAIN
                : overtakes(next)                    ? OVERTAKEN
                                                     : HOLDING;
        outcome.other = next->id;
        outcome.other_step = actor_of(next)->steps;
    }
    held_back = stage == HOLDING || stage == OVERTAKEN ? held_back : NULL;
    return next->id;
}

static uint32_t follow_detour(const struct choice *choice)
{
    uint32_t option = follow_schedule(choice);
    if (!detour.is_answer)
        return choice->kind == CHOICE_THREAD ? choose_thread(choice->self, option) : option;
    if (choice->kind == CHOICE_THREAD || option == choice->usual || !is_at_detour(choice->self))
        return option;
    stage = AFTER;
    return choice->usual;
}

void try_detours(void)
{
    struct schedule *failing = allocate(sizeof *failing), *seen = allocate(sizeof *seen);
    uint16_t key = rp_file_find(DETOURS_FILE);
    step_cutoff = search.step_limit ?: NEVER;
    prepare_stretches(search.step_limit);
    watch_plan(failing);
    longest_hold = 2 * failing->steps + SPARE_STEPS;
    step_cutoff = search.step_limit ?: 2 * longest_hold;
    for (uint64_t spent = 0; outcome.tried < search.end && !outcome.passes && spent < BUDGET;) {
        rp_file_read(key, outcome.tried++ * sizeof detour, &detour, sizeof detour);
        stage = BEFORE;
        held_back = NULL;
        struct result result = try_guide(follow_detour, failing, seen);
        spent += result.steps;
        outcome.passes =
            stage == AFTER && !result.has_failed && result.symptom.outcome == OUTCOME_EXIT;
    }
    if (outcome.passes) {
        tell_story((struct symptom){OUTCOME_EXIT, 0, 0, false, 0});
        report(REPORT_SWITCHES, plan->switches, plan->count, sizeof *plan->switches);
    }
    report(REPORT_DETOURED, &outcome, 1, sizeof outcome);
}
