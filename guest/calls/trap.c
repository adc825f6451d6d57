// What every hook and every call does first: it is a step for the scheduler.
#include "calls/trap.h"

#include "calls/sync.h"
#include "calls/syscall.h"
#include "kernel/lines.h"
#include "kernel/parallel.h"
#include "kernel/perturb.h"

// The same call either way, but by name it is inlined, and the lock path stays one function.
RP_INLINE int64_t step(struct thread *self, uint32_t hook, uint64_t address)
{
    return scheduler.step == parallel_step ? parallel_step(self, hook, address)
                                           : scheduler.step(self, hook, address);
}

HOT bool on_syscall(struct thread *self)
{
    struct frame *frame = self->frame;
    uint32_t hook = self->block->hook;
    note_entry(self, frame->rip - 2);
    if (hook) {
        self->block->hook = 0;
        int64_t budget = step(self, hook, self->block->address);
        self->block->budget = budget;
    } else {
        step(self, 0, 0);
        frame->rax = frame->rax >= RP_SYNC_INIT ? synchronise(self) : system_call(self);
        recall_stack(self);
    }
    return perturbs_registers();
}
