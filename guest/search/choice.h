// Every decision of a run on one CPU is a choice: one of a few numbered options, of which one is
// the usual. `choose` asks the run's guide. Only a search's routine steps (trial.c) go round it.
//
// A guide draws from the seed, follows a plan, or is a search's strategy or shrinker. Under the
// last two, `choose` writes each unusual answer into the plan. So a run repeats from its plan
// alone, and any kind of choice is searched, shrunk and replayed. The kernel asks through its
// struct scheduler.
#pragma once

#include "kernel/scheduler.h"
#include "search/protocol.h"

struct choice {
    struct thread *self; // who asks, or null if no thread has the CPU
    enum choice_kind kind;
    uint32_t count, usual; // the options are 0 to count - 1
};

RP_INLINE bool is_of_model(const struct choice *choice)
{
    return choice->kind == CHOICE_STORE || choice->kind == CHOICE_PLACE;
}

typedef uint32_t guide(const struct choice *choice);
typedef void watcher(const struct choice *choice, uint32_t option); // is told of each answer

struct plan {
    uint64_t count;
    struct planned_switch switches[MAX_SWITCHES];
};

extern struct plan *plan;

void load_plan(void); // an empty one, if the boot has none

// Before a run, one of these says who answers. `watcher` may be null.
void follow_plan(watcher *watcher);
void write_plan(guide *guide, watcher *watcher);
void follow_guide(guide *guide); // one that repeats its answers by itself

// For a guide that follows a plan at first, and is asked for each choice until it leaves it.
uint32_t answer_from(const struct plan *plan, const struct choice *choice);

uint64_t turns_taken(void); // which is also the number of the choice at hand
void set_turn(uint64_t next);
uint32_t choose(struct thread *self, enum choice_kind kind, uint32_t count, uint32_t usual);

// What `choose` does for a guide that writes the plan and has no watcher.
bool is_plan_full(void); // and all goes the usual way
void write_answer(uint32_t usual, uint32_t option);
