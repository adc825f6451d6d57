// Runs the program as often as the search likes, and judges how each run ends.
#include "search/rerun.h"

#include "kernel/rewind.h"
#include "search/knowledge.h"
#include "search/output.h"
#include "search/planned.h"
#include "search/waiting.h"

#define SHORTEST_SET_UP 1000

struct search search;
struct share share;
struct set_up set_up;
const struct thread *last_subject;

static void *return_point[5];
static struct result result;
static uint32_t least_patience;

void load_search(void)
{
    uint16_t key = rp_file_find(SEARCH_FILE);
    rp_file_read(key, 0, &search, sizeof search);
    load_expected_output(key, sizeof search, search.output_size);
    rp_file_read(rp_file_find(SHARE_FILE), 0, &share, sizeof share);
    program_memory = share.program_memory ?: program_memory;
    step_ceiling = share.step_ceiling;
}

// The patience is a run's first choice, though it makes no difference to a thread that is alone.
static void set_patience(void)
{
    uint64_t turn = turns_taken();
    set_turn(0);
    uint32_t patience = choose_patience();
    waiting.patience = max(patience, least_patience);
    set_turn(max(turn, 1));
}

OUTLINED struct result run_program(void)
{
    rewind_run();
    begin_learning();
    set_patience();
    if (!__builtin_setjmp(return_point))
        (set_up.steps ? serial_resume : serial_run)(&cpus[0]);
    return result;
}

static _Noreturn void leave_run(void)
{
    __builtin_longjmp(return_point, 1);
}

struct result run_again(void)
{
    is_learning = false;
    run_program();
    is_learning = true;
    return result;
}

static uint32_t go_the_usual_way(const struct choice *choice)
{
    set_up.had_choices |= choice->count > 1 && choice->kind != CHOICE_PATIENCE;
    return choice->usual;
}

void run_set_up(void)
{
    follow_guide(go_the_usual_way);
    set_up.is_running = true;
    if (is_at_limit(run_again().symptom))
        step_ceiling = 0; // it has had its chance
    set_up.is_running = false;
    set_up.had_choices &= set_up.steps > 0;
}

void watch_set_up(struct thread *self)
{
    uint32_t call = actor_of(self)->step.call;
    if (call != RP_SYS_SPAWN && call != RP_SYS_EXIT)
        return;
    if (steps_taken() < SHORTEST_SET_UP) {
        rp_release(self->cpu->order, &self->cpu->token);
        leave_run();
    }
    set_up.steps = steps_taken();
    move_mark(self, leave_run);
}

uint32_t measure_patience(uint32_t least, uint64_t most_steps)
{
    uint64_t cutoff = step_cutoff;
    step_cutoff =
        min(min(cutoff, most_steps), launch.step_limit - min(set_up.steps, launch.step_limit));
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
    uint64_t steps = steps_taken() - set_up.steps;
    result = (struct result){{outcome, ending.cause, ending.status, false, 0}, true, steps};
    last_subject = ending.subject;
    if (outcome == OUTCOME_DEADLOCK) {
        result.symptom.place = deadlock_place();
    } else if (outcome == OUTCOME_TIMEOUT) {
        result.symptom.place = ending.address;
        result.has_failed = !is_about_to_exit();
    } else if (outcome == OUTCOME_RACE) { // the same race, whichever access came first
        const struct act *racers = ending.finding->acts;
        result.symptom.place = scramble(scramble(racers[0].pc)) + scramble(scramble(racers[1].pc));
    } else if (outcome != OUTCOME_EXIT) {
        result.symptom.place = ending.subject->pc;
    } else if (ending.status == search.good_status) {
        result.has_failed = result.symptom.has_wrong_output = has_wrong_output();
    }
    leave_run();
}
