// A boot that searches: it runs a range of schedules, and reports the ways in which they failed.
#include "search.h"

#define MAX_CAUSES 1024
#define PROGRESS_NS 400000000
#define MOST_REPORT_BYTES 32768

bool is_searching;

static struct failure failures[MAX_CAUSES];
static unsigned cause_count;

void report(enum report kind, const void *items, size_t count, size_t size)
{
    for (size_t done = 0, piece; done < count; done += piece) {
        piece = min(count - done, MOST_REPORT_BYTES / size);
        rp_send(RP_MESSAGE_REPORT, 0, kind, (const char *)items + done * size, piece * size);
    }
}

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
        struct result result = run_schedule(schedule, NULL);
        progress.schedules++;
        progress.steps += result.steps;
        progress.most_threads = max(progress.most_threads, thread_slots);
        if (schedule % ROUND_SCHEDULES == 0)
            longest_pass = 0;
        if (result.symptom.outcome != OUTCOME_TIMEOUT)
            longest_pass = max(longest_pass, result.steps);
        if (result.has_failed)
            note_failure(result.symptom, schedule, longest_pass);
        if (result.has_failed && search.errand == ERRAND_FIND_FIRST)
            break;
        if (host_clock_ns() - reported_ns > PROGRESS_NS) {
            reported_ns = host_clock_ns();
            report(REPORT_PROGRESS, &progress, 1, sizeof progress);
        }
    }
    report(REPORT_PROGRESS, &progress, 1, sizeof progress);
    report(REPORT_FAILURE, failures, cause_count, sizeof *failures);
}

void run_search(struct cpu *cpu)
{
    prepare_reruns();
    is_learning = true;
    if (search.errand == ERRAND_SHRINK) {
        // A schedule depends on what the earlier ones of its round have taught.
        for (uint64_t schedule = search.first; schedule < search.end - 1; schedule++)
            run_schedule(schedule, NULL);
        shrink(search.end - 1);
    } else {
        find_failures();
    }
    rp_finish(cpu->order);
}
