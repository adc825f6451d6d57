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

void load_search(void);
struct result run_program(void); // under the guide that choice.h was last given

// For the searching scheduler.
_Noreturn void judge_run(struct ending ending);
