// A boot that searches: it runs a range of schedules, and reports the ways in which they failed.
#include "search/search.h"

#include "kernel/apic.h"
#include "kernel/paging.h"
#include "kernel/rewind.h"
#include "search/detours.h"
#include "search/exhaustive/exhaust.h"
#include "search/knowledge.h"
#include "search/output.h"
#include "search/planned.h"
#include "search/report.h"
#include "search/rounds.h"
#include "search/serial.h"
#include "search/shrink.h"
#include "search/steer.h"
#include "search/story.h"
#include "search/trial.h"

#define MAX_CAUSES 1024
#define PROGRESS_NS 100000000

// Of this round.
static struct progress progress;
static struct failure failures[MAX_CAUSES];
static unsigned cause_count;
static bool has_new_failure;

static void note_failure(struct symptom symptom, uint64_t schedule)
{
    struct failure *failure = failures;
    while (failure < failures + cause_count && !is_same(failure->symptom, symptom))
        failure++;
    if (failure == failures + MAX_CAUSES)
        rp_fail(RP_MESSAGE_LIMIT, "the program fails in too many ways: leave out --keep-going", 0);
    if (failure == failures + cause_count) {
        *failure = (struct failure){symptom, schedule, 0, longest_pass()};
        cause_count++;
    }
    failure->count++;
    has_new_failure = true;
}

// The failures come first, so that no schedule is ever counted without its failure.
static void report_progress(void)
{
    report(REPORT_FAILURE, failures, has_new_failure ? cause_count : 0, sizeof *failures);
    report(REPORT_PROGRESS, &progress, 1, sizeof progress);
    has_new_failure = false;
}

static bool is_finished(void)
{
    return cause_count && search.goal == GOAL_FIND_FIRST;
}

static void run_round(uint64_t number, struct result first)
{
    struct round round = {number, start_of_round(number), launch.step_limit, set_up.steps};
    uint64_t end = min(start_of_round(number + 1), search.end);
    report(REPORT_ROUND, &round, 1, sizeof round);
    progress = (struct progress){0};
    cause_count = 0;
    if (number)
        begin_later_round();
    uint64_t reported_ns = number ? host_clock_ns() : 0;
    for (uint64_t schedule = round.first; schedule < end && !is_finished(); schedule++) {
        struct result result = schedule ? run_schedule(schedule) : first;
        progress.schedules++;
        progress.steps += result.steps;
        progress.most_threads = max(progress.most_threads, most_threads);
        if (result.has_failed)
            note_failure(result.symptom, schedule);
        if (!reported_ns || host_clock_ns() - reported_ns > PROGRESS_NS) {
            reported_ns = host_clock_ns();
            report_progress();
        }
    }
    report_progress();
}

static void find_failures(void)
{
    struct result first = run_first_schedule();
    is_first_run = false;
    uint64_t number = share.first_round;
    do {
        run_round(number, first);
        number += share.round_step;
    } while (number < share.round_end && start_of_round(number) < search.end && !is_finished());
}

// A schedule depends on what the first has taught, and the earlier ones of its round.
static void shrink_last(void)
{
    if (search.first) {
        run_schedule(0);
        begin_later_round();
    }
    for (uint64_t schedule = search.first; schedule < search.end - 1; schedule++)
        run_schedule(schedule);
    shrink(search.end - 1);
}

// A schedule of the mix shows how many steps a run needs.
static void exhaust(void)
{
    search.strategy = STRATEGY_MIX;
    if (step_ceiling)
        run_first_schedule();
    is_first_run = false;
    exhaust_schedules();
}

static void run(struct cpu *cpu)
{
    load_search();
    load_plan();
    prepare_rewind();
    is_first_run = true;
    bool has_failure = search.goal == GOAL_SHRINK || search.goal == GOAL_DETOUR;
    (has_failure ? tell_set_up : run_set_up)();
    widen_tlb();
    is_learning = true;
    is_first_run = !has_failure;
    if (search.goal == GOAL_SHRINK)
        shrink_last();
    else if (search.goal == GOAL_DETOUR)
        try_detours();
    else if (search.strategy == STRATEGY_EXHAUSTIVE)
        exhaust();
    else
        find_failures();
    rp_finish(cpu->order);
}

const struct scheduler searching_scheduler = {
    .run = run,
    .step = trial_step,
    .first_budget = serial_budget,
    .make_ready = serial_make_ready,
    .pick = trial_pick,
    .now_ns = serial_now_ns,
    .output = compare_output,
    .entry = trial_entry,
    .choose = choose,
    .admit = planned_admit,
    .after_join = note_join,
    .end_run = end_trial,
};
