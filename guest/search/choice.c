// Puts a run's choices to its guide, and writes and follows plans.
#include "search/choice.h"

#include "kernel/pages.h"

struct plan *plan;

static guide *run_guide;
static watcher *run_watcher;
static bool is_writing;
static RUN_STATE uint64_t turn, followed;

void load_plan(void)
{
    plan = allocate(sizeof *plan);
    uint16_t key = rp_file_find(PLAN_FILE);
    if (!key)
        return;
    rp_file_read(key, 0, &plan->count, sizeof plan->count);
    plan->count = min(plan->count, MAX_SWITCHES);
    if (plan->count)
        rp_file_read(key, sizeof plan->count, plan->switches, plan->count * sizeof *plan->switches);
}

// An entry that does not fit the choice, as in a perturbed replay, is passed over.
INLINED uint32_t answer_from(const struct plan *plan, const struct choice *choice)
{
    if (followed == plan->count || plan->switches[followed].turn != turn)
        return choice->usual;
    uint64_t option = plan->switches[followed++].thread;
    return option < choice->count ? option : choice->usual;
}

static uint32_t answer_from_plan(const struct choice *choice)
{
    return answer_from(plan, choice);
}

static void set_guide(guide *guide, watcher *watcher, bool writes)
{
    run_guide = guide;
    run_watcher = watcher;
    is_writing = writes;
}

void follow_plan(watcher *watcher)
{
    set_guide(answer_from_plan, watcher, false);
}

void write_plan(guide *guide, watcher *watcher)
{
    set_guide(guide, watcher, true);
    plan->count = 0;
}

void follow_guide(guide *guide)
{
    set_guide(guide, NULL, false);
}

uint64_t turns_taken(void)
{
    return turn;
}

void set_turn(uint64_t next)
{
    turn = next;
}

INLINED bool is_plan_full(void)
{
    return plan->count == MAX_SWITCHES;
}

INLINED void write_answer(uint32_t usual, uint32_t option)
{
    if (option != usual)
        plan->switches[plan->count++] = (struct planned_switch){turn, option};
    turn++;
}

INLINED uint32_t choose(struct thread *self, enum choice_kind kind, uint32_t count, uint32_t usual)
{
    const struct choice choice = {self, kind, count, usual};
    uint32_t option = is_writing && is_plan_full() ? usual : run_guide(&choice);
    write_answer(is_writing ? usual : option, option);
    if (run_watcher)
        run_watcher(&choice, option);
    return option;
}
