// Lets the clock jump when the threads that can run only wait, in loops, for one that sleeps.
//
// A lull is a time in which a thread sleeps and the others only repeat steps that they have taken
// before. A loop that would end by itself looks the same, so a jump is a guess. A run's patience
// says how long a lull lasts first: each level doubles that, up to half of the step limit.
#pragma once

#include "kernel/thread.h"

#define MOST_PATIENCE 40

struct waiting {
    uint32_t patience;
    uint32_t patience_needed; // to sit out the lulls that ended by themselves
    bool has_guessed;
    bool is_jump_due; // as soon as each thread that can run has shown that it waits too
};

extern struct waiting waiting;

// After each count_step. True if the thread only waits, and should let another go.
bool watch_for_lull(struct thread *self, uint32_t hook, uint64_t address);
bool is_in_lull(void); // as of the latest step
