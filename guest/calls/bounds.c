// Finds uses of freed blocks, of the margins around blocks, and of the stacks of ended threads.
#include "calls/bounds.h"

#include "kernel/paging.h"

// A slot that this run has not used may hold anything.
RP_INLINE struct thread *known_owner(uint64_t address)
{
    struct thread *owner = stack_owner(address);
    return owner && owner < threads + thread_slots ? owner : NULL;
}

INLINED uint64_t region_of(uint64_t address, struct block block)
{
    const struct thread *owner = known_owner(address);
    return owner ? stack_top(owner) - RP_STACK_SIZE - PAGE_SIZE : block.slot;
}

static OUTLINED void blame_stack(struct thread *self, struct act act, const struct thread *owner)
{
    if (!owner->id && act.address >= owner->block->arguments)
        return; // argv and the environment outlast the main thread
    struct act end = act_of(owner, RP_SYNC_THREAD_EXIT, owner->id, 0);
    end_with_finding(self, &(struct finding){OUTCOME_HEAP, CAUSE_DEAD_STACK, {act, end}});
}

// libc's string functions read whole aligned words, which may reach past a string's end.
static bool is_last_word(const struct thread *self, struct act act, struct block block)
{
    bool is_in_libc = self->frame->rip - launch.text_start >= launch.text_end - launch.text_start;
    return is_in_libc && act.deed == DEED_READ && (act.size == 4 || act.size == 8) &&
           act.address % act.size == 0 && act.address - block.start < block.size;
}

static OUTLINED void blame_heap(struct thread *self, struct act act, bool is_hook)
{
    struct block block = block_at(act.address);
    if (is_freed(block) && act.address - block.start < block.size)
        blame_block(self, CAUSE_USE_AFTER_FREE, act, block);
    if (is_hook && is_last_word(self, act, block))
        return;
    // Between two blocks, it has most likely come from the nearer.
    struct block before = block_at(block.slot - 1);
    if (act.address < block.start && before.header &&
        act.address - before.start - before.size < block.start - act.address)
        block = before;
    blame_block(self, CAUSE_OVERFLOW, act, block);
}

RP_INLINE bool is_inside(struct block block, uint64_t address, uint64_t size)
{
    return address >= block.start && address + size <= block.start + block.size && !is_freed(block);
}

RP_INLINE void check(struct thread *self, uint32_t deed, uint64_t address, uint64_t size,
                     struct block block, bool is_hook)
{
    if (address >= RP_STACKS_BASE) {
        const struct thread *owner = known_owner(address);
        if (rp_rarely(owner && (owner->state == THREAD_ENDED || owner->state == THREAD_FREE)))
            blame_stack(self, act_of(self, deed, address, size), owner);
    } else if (block.header && rp_rarely(!is_inside(block, address, size))) {
        blame_heap(self, act_of(self, deed, address, size), is_hook);
    }
}

OUTLINED void check_memory(struct thread *self, uint32_t deed, uint64_t address, uint64_t size)
{
    check(self, deed, address, size, block_at(address), false);
}

INLINED bool is_surely_in_bounds(const struct thread *self, uint64_t address, uint64_t size)
{
    if (address - RP_HEAP_BASE >= RP_MAPS_BASE - RP_HEAP_BASE || !(settings.checks & CHECK_HEAP))
        return true;
    if (address >= RP_STACKS_BASE)
        return is_on_stack_of(self, address);
    struct block block = remembered_block_at(address);
    return block.header && is_inside(block, address, size);
}

// The kernel never reads a lock or a condition, but a native operation would.
RP_INLINE void check_objects(struct thread *self)
{
    const struct frame *frame = self->frame;
    if (frame->rax < RP_SYNC_INIT || frame->rax > RP_SYNC_BARRIER || frame->rdx & RP_INTERNAL)
        return;
    if (frame->rdi >= RP_HEAP_BASE)
        check_memory(self, frame->rax, frame->rdi, sizeof(uint32_t));
    if (frame->rax == RP_SYNC_WAIT)
        check_memory(self, DEED_WAIT_WITH, frame->rsi, sizeof(uint32_t));
}

INLINED void check_bounds(struct thread *self, uint32_t hook, uint64_t address, struct block block)
{
    uint32_t deed =
        (hook & RP_HOOK_ATOMIC ? DEED_ATOMIC_READ : DEED_READ) + !!(hook & RP_HOOK_WRITE);
    if ((hook && address < RP_HEAP_BASE) || !(settings.checks & CHECK_HEAP))
        return;
    if (!hook)
        check_objects(self);
    else if (hook & (RP_HOOK_READ | RP_HOOK_WRITE) && !(hook & RP_HOOK_FENCE))
        check(self, deed, address, hook >> RP_HOOK_SIZE_SHIFT, block, true);
}

OUTLINED void check_step_bounds(struct thread *self, uint32_t hook, uint64_t address)
{
    check_bounds(self, hook, address, block_at(address));
}
