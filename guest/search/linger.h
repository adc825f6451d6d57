// Keeps a process that is about to exit alive for a while, so that its other threads get to run.
#pragma once

#include "search/steps.h"

extern struct thread *lingerer; // the thread that stands before the exit, and is held there

void forget_lingering(void);                   // before a round
void learn_from_lingering(void);               // after a run
void note_exit(struct thread *self);           // which may make it the lingerer
bool has_lingered_enough(struct thread *self); // at each choice of a thread

// Who goes next when the strategy has no thread to choose from.
struct thread *last_to_linger_for(struct thread *self, struct thread *usual);
