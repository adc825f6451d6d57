// Under the check of the heap, holds each access against the blocks and stacks that are in use.
#pragma once

#include "calls/heap.h"

// These need only the token, and end the run if the memory is not the program's to use.
void check_step_bounds(struct thread *self, uint32_t hook, uint64_t address);
// The same, inlined, for a caller that has the block at the address.
void check_bounds(struct thread *self, uint32_t hook, uint64_t address, struct block block);
void check_memory(struct thread *self, uint32_t deed, uint64_t address, uint64_t size);

// Quicker, and never ends the run. False only means that the access has to be checked.
bool is_surely_in_bounds(const struct thread *self, uint64_t address, uint64_t size);

// Stands for the block or the stack that has this address, and is itself none that a program may
// use. It is 0 for memory that lasts as long as the run.
uint64_t region_of(uint64_t address, struct block block);
