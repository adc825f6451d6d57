// Plants the perturbations: the faults that a replay can be given, to show that it notices them.
//
// Only this file and perturb.c know which one a run has. The rest of the kernel calls them where a
// fault could go, or calls the recorder's perturbations.h for those that any kernel can have.
#pragma once

#include "kernel/objects.h"
#include "recorder/perturbations.h"

// A fast path that leaves out the calls below may only be taken if this is false.
RP_INLINE bool has_perturbation(void)
{
    return rp_rarely(rp_config.perturbation.kind);
}

// memory and registers, and a debugger's pause. Before each event of a run that has a perturbation.
// Returns the saved registers to log.
const uint64_t *perturb_thread(const struct rp_cpu *log, struct thread *thread);

// context-switch, to another thread. Returns the ready thread that runs in place of `chosen`, which
// is still in the run queue and has its `log`. With `may_idle`, that can be none.
struct thread *perturb_pick(struct thread *chosen, bool may_idle);
// Likewise: whether an idle CPU leaves the thread that it was handed to the run queue.
bool perturb_dispatch(const struct rp_cpu *log);

// swap-order. A thread is about to take a free lock. If this returns true, the replay has left its
// schedule, and the thread must wait until the lock is free and no longer `overtaking`.
bool perturb_lock_order(struct thread *self, struct object *object);

RP_INLINE void note_overtaking(struct object *acquired)
{
    if (RP_RECORDING && rp_rarely(acquired->overtaking)) {
        acquired->overtaking = false;
        rp_perturbed = true;
    }
}
