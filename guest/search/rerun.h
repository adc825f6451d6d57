// One trial run of a search, and how it ended.
#pragma once

#include "search/choice.h"

struct result {
    struct symptom symptom;
    bool has_failed;
    uint64_t steps;
};

extern struct search search;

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

// Under the guide that choice.h was last given. The search learns only from the first.
struct result run_program(void);
struct result run_again(void);

// Follows the plan with at least this patience, and returns how much it needed.
uint32_t measure_patience(uint32_t least, uint64_t most_steps);

// For the searching scheduler.
_Noreturn void judge_run(struct ending ending);
