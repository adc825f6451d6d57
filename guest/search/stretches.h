// A schedule in a form that can be edited: a list of stretches, each of one thread.
//
// A stretch ends at "the thread's nth visit to this site", which still means the same after other
// stretches have moved or gone. Likewise an answer is for "the thread's nth choice of this kind",
// or if it is about a weak access, for such a visit.
// A departure is a preemption, or an unusual answer to such a choice.
#pragma once

#include "search/rerun.h"

#define MAX_STRETCHES (2 * MAX_SWITCHES)
#define MAX_ANSWERS 1024 // that an edit carries along

struct point {
    uint32_t site, visit;
};

enum stretch_ending {
    ENDS_BLOCKED, // or yields, or ends: whenever the thread leaves of its own accord
    ENDS_WAITING,
    ENDS_PREEMPTED,
};

struct stretch {
    uint32_t thread; // RP_NONE once an edit has removed it
    struct point start, end;
    uint32_t repeats; // of a spin that it went through
    uint8_t ending;
    bool is_early; // it starts by cutting a sleep short
    bool goes_on;  // it follows a yield of the same thread
};

struct answer {
    uint32_t thread;
    struct point point;
    uint32_t option;
};

struct schedule {
    uint64_t departures, preemptions, steps;
    uint32_t patience;
    unsigned count, answer_count;
    struct answer answers[MAX_ANSWERS];
    struct stretch stretches[MAX_STRETCHES];
};

// Any program runs for ever if a thread that it waits for never gets a turn. So where runs
// `are_endless`, time slices always hold, and the end of one is no preemption.
void prepare_stretches(bool are_endless);

// The guide of a run that follows a schedule, and whom it would let go next: null if all that can
// run have waited in vain since anything last happened.
uint32_t follow_schedule(const struct choice *choice);
struct thread *first_in_line(void);
extern struct thread *held_back; // is never first in line

// Each runs the program, and writes what happened to `seen`.
struct result watch_plan(struct schedule *seen);
// `guide` is follow_schedule, or calls it at every choice. The run goes into the plan.
struct result try_guide(guide *guide, const struct schedule *wanted, struct schedule *seen);
