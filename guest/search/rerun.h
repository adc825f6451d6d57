// One trial run of a search, and how it ended.
#pragma once

#include "kernel/findings.h"
#include "search/choice.h"

struct result {
    struct symptom symptom;
    bool has_failed;
    uint64_t steps; // after the set-up
};

// What the program does before it starts a thread, or else before it exits. If that is long, it is
// run once with every choice going the usual way, and all later runs start at its end.
struct set_up {
    uint64_t steps; // 0 if runs start from the beginning
    bool had_choices;
    bool is_running;
};

extern struct search search;
extern struct share share;
extern struct set_up set_up;
extern const struct thread *last_subject; // whom the end of the latest run befell, if anyone

RP_INLINE bool is_same(struct symptom a, struct symptom b)
{
    return a.outcome == b.outcome && a.cause == b.cause && a.status == b.status &&
           a.has_wrong_output == b.has_wrong_output && a.place == b.place;
}

RP_INLINE bool is_at_limit(struct symptom symptom)
{
    return symptom.outcome == OUTCOME_TIMEOUT && symptom.place != ENDLESS_SPIN;
}

void load_search(void);
void run_set_up(void); // before any other run

// Under the guide that choice.h was last given. The search learns only from the first.
struct result run_program(void);
struct result run_again(void);

// Follows the plan with at least this patience, and returns how much it needed.
uint32_t measure_patience(uint32_t least, uint64_t most_steps);

// For the searching scheduler.
void watch_set_up(struct thread *self); // while it runs, before each step
_Noreturn void judge_run(struct ending ending);
