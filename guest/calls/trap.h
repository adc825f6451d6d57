// The entry of a hook or a call into the kernel.
#pragma once

#include "kernel/launch.h"
#include "kernel/thread.h"

ONE_WAY void on_entry(struct thread *self); // for trap.S
void on_syscall(struct thread *self);       // the same for other entries, to which it returns

// What follows the step, for a scheduler with an entry of its own.
void end_hook(struct thread *self, uint32_t hook, int64_t budget);
void make_call(struct thread *self, bool expects_checks);

RP_INLINE bool is_in_program(uint64_t pc)
{
    return pc - launch.text_start < launch.text_end - launch.text_start;
}

// Reads the thread block while the token still keeps other threads away from it. A buffer overrun
// may have reached the block, and then the line of the entry before has to do.
RP_INLINE void note_entry(struct thread *self, uint64_t pc)
{
    if (!is_in_program(pc))
        pc = self->block->site;
    if (is_in_program(pc))
        self->pc = pc;
    self->checksum = self->block->checksum;
}
