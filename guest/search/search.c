// A boot that searches: it runs a range of schedules, and reports the ways in which they failed.
#include "search/search.h"

#include "kernel/apic.h"
#include "kernel/rewind.h"
#include "search/knowledge.h"
#include "search/output.h"
#include "search/planned.h"
#include "search/report.h"
#include "search/serial.h"
#include "search/shrink.h"
#include "search/steer.h"

#define MAX_CAUSES 1024
#define PROGRESS_NS 400000000

static struct failure failures[MAX_CAUSES];
static unsigned cause_count;

static void note_failure(struct symptom symptom, uint64_t schedule, uint64_t longest_pass)
{
    struct failure *failure = failures;
    while (failure < failures + cause_count && !is_same(failure->symptom, symptom))
        failure++;
    if (failure == failures + MAX_CAUSES)
        rp_fail(RP_MESSAGE_LIMIT, "the program fails in too many ways: stop at the first", 0);
    if (!failure->count++) {
        *failure = (struct failure){symptom, schedule, 1, longest_pass};
        cause_count++;
    }
}

static void find_failures(void)
{
    struct progress progress = {0};
    uint64_t reported_ns = 0, longest_pass = 0;
    for (uint64_t schedule = search.first; schedule < search.end; schedule++) {
        struct result result = run_schedule(schedule);
        progress.schedules++;
        progress.steps += result.steps;
        progress.most_threads = max(progress.most_threads, most_threads);
        if (schedule % ROUND_SCHEDULES == 0)
            longest_pass = 0;
        if (result.symptom.outcome != OUTCOME_TIMEOUT)
            longest_pass = max(longest_pass, result.steps);
        if (result.has_failed)
            note_failure(result.symptom, schedule, longest_pass);
        if (result.has_failed && search.goal == GOAL_FIND_FIRST)
            break;
        if (host_clock_ns() - reported_ns > PROGRESS_NS) {
            reported_ns = host_clock_ns();
            report(REPORT_PROGRESS, &progress, 1, sizeof progress);
        }
    }
    report(REPORT_PROGRESS, &progress, 1, sizeof progress);
    report(REPORT_FAILURE, failures, cause_count, sizeof *failures);
}

static void run(struct cpu *cpu)
{
    load_search();
    load_plan();
    prepare_rewind();
    run_set_up();
    is_learning = true;
    if (search.goal == GOAL_SHRINK) {
        // A schedule depends on what the earlier ones of its round have taught.
        for (uint64_t schedule = search.first; schedule < search.end - 1; schedule++)
            run_schedule(schedule);
        shrink(search.end - 1);
    } else {
        find_failures();
    }
    rp_finish(cpu->order);
}

static int64_t step(struct thread *self, uint32_t hook, uint64_t address)
{
    await_turn(self, hook, address);
    if (rp_rarely(set_up.is_running))
        watch_set_up(self);
    struct actor *actor = actor_of(self);
    if (is_learning && !actor->step.is_hidden) {
        learn(actor);
        if (actor->step.call == RP_SYNC_WAIT)
            await_mutex(actor);
    }
    return SERIAL_BUDGET;
}

const struct scheduler searching_scheduler = {
    .run = run,
    .step = step,
    .first_budget = serial_budget,
    .make_ready = serial_make_ready,
    .pick = planned_pick,
    .now_ns = serial_now_ns,
    .output = compare_output,
    .choose = choose,
    .admit = planned_admit,
    .after_join = note_join,
    .end_run = judge_run,
};
