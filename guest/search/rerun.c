// Runs the program from its start as often as the search likes, and judges how each run ends.
#include "search/rerun.h"

#include "kernel/rewind.h"
#include "search/knowledge.h"
#include "search/output.h"
#include "search/serial.h"

struct search search;

static void *return_point[5];
static struct result result;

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
    if (!__builtin_setjmp(return_point))
        serial_run(&cpus[0]);
    return result;
}

// Neither the order of the waiters counts, nor how many wait at one place, nor who waits to join.
static uint32_t deadlock_place(void)
{
    uint64_t places[2] = {0, 0};
    for (const struct thread *thread = threads; thread < threads + thread_slots; thread++) {
        uint64_t hash = scramble(scramble(thread->pc));
        if (thread->state == THREAD_BLOCKED)
            places[!thread->awaited_object] |= 1ul << hash % 64 | 1ul << hash / 64 % 64;
    }
    return scramble(places[0] ?: places[1]);
}

void judge_run(struct ending ending)
{
    enum outcome outcome = ending.outcome;
    result = (struct result){{outcome, ending.cause, ending.status, false, 0}, true, steps_taken()};
    if (outcome == OUTCOME_DEADLOCK) {
        result.symptom.place = deadlock_place();
    } else if (outcome != OUTCOME_EXIT) {
        result.symptom.place = outcome == OUTCOME_TIMEOUT ? 0 : ending.subject->pc;
    } else if (ending.status == search.good_status) {
        result.has_failed = result.symptom.has_wrong_output = has_wrong_output();
    }
    __builtin_longjmp(return_point, 1);
}
