// Adds nodes to the end of the path: who could move there, and who is tried first.
#pragma once

#include "search/exhaustive/moves.h"

// What the run knows that the threads do not show.
struct situation {
    uint64_t held_up_ns;  // so that sleeps could end
    bool has_yielded;     // the last move did
    bool has_time_passed; // since that move, as no thread could run
};

enum growth {
    GROWN,
    IS_STUCK,  // no thread can ever move
    IS_REPEAT, // whatever follows, another run has it
};

// `self` is the running thread, if it stands before a step.
enum growth grow_path(const struct thread *self, const struct situation *situation);

// After a move that has ended the run. Returns whether another run stands for this one.
bool end_path(const struct situation *situation);

bool has_looped_too_long(unsigned id);
