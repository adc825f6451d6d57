// The lives of threads, and the slots that they have in the clocks.
#pragma once

#include "races/clocks.h"

// One thread is left, and all that the others did came before. So nothing that it does now can race
// with anything, earlier or later.
extern bool is_alone;

struct strand *strand_with(uint32_t id); // a new one, if there is none
void start_strand(struct strand *parent, uint32_t id);
void move_in(struct strand *strand, uint64_t stack_top); // which ends the stack's earlier thread
void end_strand(struct strand *strand);
void outlive_all(struct strand *strand); // takes its end back, since it was the last
void await_strand(uint32_t id);
void join_strand(struct strand *joiner, uint32_t id);
