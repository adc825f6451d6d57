// Runs the program from its start as often as the search likes, and judges how each run ends.
#include "search/rerun.h"

#include "kernel/findings.h"
#include "kernel/rewind.h"
#include "search/knowledge.h"
#include "search/output.h"
#include "search/planned.h"
#include "search/waiting.h"

struct search search;

static void *return_point[5];
static struct result result;
static uint32_t least_patience;

void load_search(void)
{
    uint16_t key = rp_file_find(SEARCH_FILE);
    rp_file_read(key, 0, &search, sizeof search);
    load_expected_output(key, sizeof search, search.output_size);
}

OUTLINED struct result run_program(void)
{
    rewind_run();
    begin_learning();
    uint32_t patience = choose_patience();
    waiting.patience = max(patience, least_patience);
    if (!__builtin_setjmp(return_point))
        serial_run(&cpus[0]);
    return result;
}

struct result run_again(void)
{
    is_learning = false;
    run_program();
    is_learning = true;
    return result;
}

uint32_t measure_patience(uint32_t least, uint64_t most_steps)
{
    uint64_t cutoff = step_cutoff;
    step_cutoff = min(cutoff, most_steps);
    least_patience = least;
    follow_plan(NULL);
    run_again();
    least_patience = 0;
    step_cutoff = cutoff;
    return waiting.patience_needed;
}

// Such a run is only as long as it is because the search holds that thread back.
static bool is_about_to_exit(void)
{
    for (const struct thread *thread = run_queue.first; thread; thread = thread->next)
        if (actor_of(thread)->step.call == RP_SYS_EXIT)
            return true;
    return false;
}

// Neither the order of the waiters counts, nor how many wait at one place, nor who waits to join.
static uint32_t deadlock_place(void)
{
    uint64_t places[2] = {0, 0};
    for (const struct thread *thread = threads; thread < threads + thread_slots; thread++) {
        uint64_t hash = scramble(scramble(thread->pc));
        if (thread->state == THREAD_BLOCKED)
            places[thread->awaited_by == RP_SYNC_JOIN] |= 1ul << hash % 64 | 1ul << hash / 64 % 64;
    }
    return scramble(places[0] ?: places[1]);
}

void judge_run(struct ending ending)
{
    enum outcome outcome = ending.outcome;
    result = (struct result){{outcome, ending.cause, ending.status, false, 0}, true, steps_taken()};
    if (outcome == OUTCOME_DEADLOCK) {
        result.symptom.place = deadlock_place();
    } else if (outcome == OUTCOME_TIMEOUT) {
        result.symptom.place = ending.address;
        result.has_failed = !is_about_to_exit();
    } else if (outcome == OUTCOME_RACE) { // the same race, whichever access came first
        const struct act *acts = ending.finding->acts;
        result.symptom.place = scramble(scramble(acts[0].pc)) + scramble(scramble(acts[1].pc));
    } else if (outcome != OUTCOME_EXIT) {
        result.symptom.place = ending.subject->pc;
    } else if (ending.status == search.good_status) {
        result.has_failed = result.symptom.has_wrong_output = has_wrong_output();
    }
    __builtin_longjmp(return_point, 1);
}
