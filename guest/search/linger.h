// Keeps a process that is about to exit alive for a while, so that its other threads get to run.
#pragma once

#include "search/steps.h"

// What a round has learnt.
struct lingering {
    uint64_t longest_wait;
    bool has_lingered;
};

extern struct lingering lingering;
extern struct thread *lingerer; // the thread that stands before the exit, and is held there

void learn_from_lingering(void);               // after a run
uint64_t lingered_in_vain(void);               // the steps of the last run that went on that
void note_exit(struct thread *self);           // which may make it the lingerer
bool has_lingered_enough(struct thread *self); // at each choice of a thread

// Who goes next when the strategy has no thread to choose from.
struct thread *last_to_linger_for(struct thread *self, struct thread *usual);
