// Runs one schedule after another until the tree has no more, and tells the harness.
#include "search/exhaustive/exhaust.h"

#include "kernel/apic.h"
#include "kernel/pages.h"
#include "search/exhaustive/descent.h"
#include "search/exhaustive/tree.h"
#include "search/report.h"

#define MAX_CAUSES 1024
#define PROGRESS_NS 100000000
#define STEPS_OF_A_TRIAL 400000

static struct coverage coverage;
static struct failure *failures;
static uint64_t longest_pass;

// Such a schedule has no number to be found again by, so the harness gets its plan.
static void note_failure(struct symptom symptom)
{
    struct failure *failure = failures, *end = failures + coverage.causes;
    while (failure < end && !is_same(failure->symptom, symptom))
        failure++;
    if (failure == failures + MAX_CAUSES)
        rp_fail(RP_MESSAGE_LIMIT, "the program fails in too many ways: leave out --keep-going", 0);
    if (failure == end) {
        *failure = (struct failure){symptom, coverage.schedules, 0, longest_pass};
        coverage.causes++;
        report(REPORT_SWITCHES, plan->switches, plan->count, sizeof *plan->switches);
        report(REPORT_PLANNED, &symptom, 1, sizeof symptom);
    }
    failure->count++;
}

static void report_coverage(void)
{
    coverage.gaps = tree.gaps;
    coverage.gap_pc = tree.gap_pc;
    coverage.has_met_bound = tree.has_met_bound;
    coverage.step_limit = launch.step_limit;
    coverage.set_up_steps = set_up.steps;
    report(REPORT_FAILURE, failures, coverage.causes, sizeof *failures);
    report(REPORT_COVERAGE, &coverage, 1, sizeof coverage);
}

static void start(uint32_t bound)
{
    coverage = (struct coverage){0};
    plant_tree(bound);
    if (set_up.had_choices)
        note_gap(GAP_SET_UP, 0);
}

static void count_run(struct result result, bool is_new)
{
    coverage.steps += result.steps;
    coverage.most_threads = max(coverage.most_threads, most_threads);
    if (is_new && result.has_failed)
        note_failure(result.symptom);
    if (result.symptom.outcome != OUTCOME_TIMEOUT)
        longest_pass = max(longest_pass, result.steps);
    coverage.schedules += is_new;
    coverage.repeats += !is_new;
}

// Where runs outgrow the tree, there are far too many of them as well.
static bool should_stop(void)
{
    return coverage.schedules == search.end || tree.gaps & (GAP_LENGTH | GAP_THREADS) ||
           (coverage.causes && search.goal == GOAL_FIND_FIRST);
}

void exhaust_schedules(void)
{
    uint32_t bound;
    rp_file_read(rp_file_find(BOUND_FILE), 0, &bound, sizeof bound);
    failures = allocate(MAX_CAUSES * sizeof *failures);
    prepare_descents();
    // Far more schedules commute where preemptions are not counted. So a search without the bound
    // comes first, and is the answer if it soon ends with nothing to tell.
    start(NO_BOUND);
    for (uint64_t reported_ns = 0; !coverage.is_finished && !should_stop();) {
        struct result result;
        bool is_new = descend(&result);
        if (tree.new_cares) {
            start(tree.bound);
            continue;
        }
        bool is_trial = tree.bound != bound;
        if (is_trial &&
            ((is_new && result.has_failed) || tree.gaps || coverage.steps > STEPS_OF_A_TRIAL ||
             coverage.schedules + 1 == search.end)) {
            start(bound);
            continue;
        }
        count_run(result, is_new);
        coverage.is_finished = !find_next_path();
        if (!reported_ns || host_clock_ns() - reported_ns > PROGRESS_NS) {
            reported_ns = host_clock_ns();
            report_coverage();
        }
    }
    report_coverage();
}
