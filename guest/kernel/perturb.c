// The perturbations that need to know about threads, locks or the program's memory.
#include "kernel/perturb.h"

#include "kernel/debug.h"
#include "kernel/launch.h"
#include "kernel/paging.h"

static struct rp_perturbation *const perturbation = &rp_config.perturbation;

// By default the thread itself makes a stray update, so its checksum takes in the new value.
static void flip_memory(struct thread *thread)
{
    uint64_t address = perturbation->address ?: (launch.data_end - 1) | (PAGE_SIZE - 1);
    if (!program_may_access(address, 1, true))
        return;
    uint8_t value = rp_flip_memory((uint8_t *)address);
    if (!perturbation->lasting)
        thread->checksum = checksum_after(~thread->checksum, value);
}

// Unless the flip is lasting, only the event sees it.
static const uint64_t *flip_register(struct frame *frame)
{
    static uint64_t copy[SAVED_REGISTERS];
    uint64_t *saved =
        perturbation->lasting ? frame->saved : memcpy(copy, frame->saved, sizeof copy);
    saved[(perturbation->address - 2) % SAVED_REGISTERS] ^= perturbation->value;
    return saved;
}

OUTLINED const uint64_t *perturb_thread(const struct rp_cpu *log, struct thread *thread)
{
    if (rp_perturbing(log, RP_PERTURB_PAUSE))
        pause_for_debugger(thread);
    if (rp_perturbing(log, RP_PERTURB_MEMORY))
        flip_memory(thread);
    return rp_strikes(log, RP_PERTURB_REGISTERS) ? flip_register(thread->frame)
                                                 : thread->frame->saved;
}

static bool switches_elsewhere(const struct rp_cpu *log)
{
    return rp_perturbing(log, RP_PERTURB_CONTEXT_SWITCH) && perturbation->value;
}

INLINED struct thread *perturb_pick(struct thread *chosen, bool may_idle)
{
    if (!switches_elsewhere(chosen->log))
        return chosen;
    struct thread *other = chosen == run_queue.first ? chosen->next : run_queue.first;
    if (!other && !may_idle)
        return chosen;
    rp_perturbed = true;
    if (other)
        other->log = chosen->log;
    return other;
}

bool perturb_dispatch(const struct rp_cpu *log)
{
    return switches_elsewhere(log);
}

bool perturb_lock_order(struct thread *self, struct object *object)
{
    if (!rp_perturbing(self->log, RP_PERTURB_SWAP_ORDER))
        return false;
    perturbation->event = RP_NONE; // only once
    object->overtaking = true;
    rp_off_schedule_signals = SIGNAL_TIMER | SIGNAL_PREEMPT | SIGNAL_LEND_TOKEN;
    // With the object's stripe, since releasing it is the step that the schedule has others await:
    // they would go on as if this thread had the lock.
    rp_leave_schedule(self->cpu->order);
    return true;
}
