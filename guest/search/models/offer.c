// Puts an offer to the run's guide, and supplies the value that it takes.
#include "search/models/offer.h"

#include "kernel/access.h"
#include "search/choice.h"

struct offer offer;

static RUN_STATE uint64_t weak_count;

// Assembly cannot be redirected, so memory holds its value until its thread's next step.
static RUN_STATE struct loan {
    uint64_t address;
    uint32_t size;
    struct value lent, newest;
} loan;

INLINED struct value value_at(uint64_t address, uint32_t size)
{
    struct value value = {0};
    if (size == 8)
        __builtin_memcpy(&value, (const void *)address, 8);
    else if (size == 4)
        __builtin_memcpy(&value, (const void *)address, 4);
    else
        memcpy(&value, (const void *)address, size);
    return value;
}

// A thread that spins has to find out whether it does so in vain, or it would be left to rest.
// On the stack that it runs on, a loan could outlive the frame, and its end would spoil the next
// one.
bool may_be_weak(const struct thread *self, uint32_t hook, uint64_t address)
{
    const struct actor *actor = actor_of(self);
    if (actor->step.is_hidden || is_spinning(actor, 1))
        return false;
    return !(self->block->manner & RP_MANNER_ASSEMBLY) ||
           (stack_owner(address) != self && stack_owner(self->frame->rsp) == self &&
            program_may_access(address, size_of_access(hook), true));
}

uint32_t take_offer(struct thread *self, enum choice_kind kind, uint32_t hook, uint64_t address)
{
    uint32_t option = offer.count > 1 ? choose(self, kind, offer.count, 0) : 0;
    if (!option)
        return 0;
    weak_count++;
    self->stores_passed = offer.options[option].stores_passed;
    struct rp_thread_block *block = self->block;
    const struct value *value = &offer.options[option].value;
    __builtin_memcpy(block->stand_in, value, sizeof *value);
    if (block->manner & RP_MANNER_ASSEMBLY) {
        loan = (struct loan){address, size_of_access(hook), *value, offer.options[0].value};
        memcpy((void *)address, value, loan.size);
    } else {
        block->address = (uint64_t)block->stand_in;
    }
    return option;
}

// Assembly with no hooks may have written there meanwhile.
INLINED void end_loan(void)
{
    if (!loan.size)
        return;
    if (are_equal((const void *)loan.address, &loan.lent, loan.size))
        memcpy((void *)loan.address, &loan.newest, loan.size);
    loan.size = 0;
}

uint64_t weak_accesses(void)
{
    return weak_count;
}
