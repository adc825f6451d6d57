// Finds the rounds of a loop that a schedule is the same without.
//
// A round is idle if the thread comes back to the very state that it was in, and all that it wrote
// is as it was and has been seen by no other thread. The thread is then parked.
#pragma once

#include "search/exhaustive/tree.h"
#include "search/steps.h"

struct loop_state {
    bool is_parked;
    bool is_waiting; // its last round changed nothing that others can see
    unsigned rounds; // in a row, in which no other thread changed what it read
};

void forget_loops(void); // before each run
const struct loop_state *loop_of(unsigned id);
void watch_loop(struct thread *self, uint32_t hook, uint64_t address); // at each node that it meets
void leave_parking(unsigned id);

// What the running thread does. An address is one of a footprint, in memory or of an object.
void note_use(unsigned id, uint64_t address, uint32_t size); // before it
void note_load(unsigned id, uint64_t address, uint32_t size);
void note_release(unsigned id, uint64_t address); // of a lock, before note_use
void note_results(unsigned id);                   // once the uses have happened
void spoil_round(unsigned id);                    // it has done what no later step undoes
void show_to_loops(unsigned id, const struct footprint *footprint);

// Of a parked thread.
bool would_go_on(const struct thread *thread); // its next round might be another
void add_awaited_places(unsigned id, struct footprint *footprint);
