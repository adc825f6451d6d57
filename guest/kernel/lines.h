// Which CPU may access which 64-byte line of the program's memory, when threads run in parallel.
#pragma once

#include "kernel/cpu.h"

void claim_lines(struct thread *self, uint64_t address, uint64_t size, bool write);
void give_back_lines(struct cpu *cpu); // those that wander, if it has any
void lend_token(struct thread *self);
// In between, this CPU holds the directory and every token, so no other runs the program.
void stop_others(struct thread *self);
void resume_others(struct thread *self);
void drop_stack_permits(struct cpu *cpu, struct thread *next);

// Before a thread goes back to the program, it takes back what others have borrowed of its stack.
RP_INLINE void recall_stack(struct thread *self)
{
    if (rp_rarely(self->lent))
        claim_lines(self, 0, 0, false);
}
