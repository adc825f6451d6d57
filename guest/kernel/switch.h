// What switch.S offers.
#pragma once

#include "kernel/thread.h"

// Saves six registers on this kernel stack, and takes six and a return address from the other.
void switch_stacks(void **save, void *load);
// Saves them likewise, and goes to `next`, which must not return.
void suspend_stack(void **save, void (*next)(void));
_Noreturn void enter_program(const struct frame *frame);

_Static_assert(offsetof(struct vector_state, x87_state) == 264, "switch.S repeats the offsets");
void save_vectors(struct vector_state *state); // which may reset the x87 unit
void load_vectors(const struct vector_state *state);
