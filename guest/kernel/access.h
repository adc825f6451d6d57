// What the access behind a hook is going to do, while its thread is still in the kernel.
#pragma once

#include "kernel/launch.h"
#include "kernel/paging.h"
#include "kernel/thread.h"

RP_INLINE uint32_t size_of_access(uint32_t hook)
{
    return hook >> RP_HOOK_SIZE_SHIFT;
}

RP_INLINE bool are_equal(const void *one, const void *other, uint32_t size)
{
    uint32_t same = 0;
    while (same < size && ((const char *)one)[same] == ((const char *)other)[same])
        same++;
    return same == size;
}

// Whether a compare-and-swap will find what it expects at `address`. Of a value that is too wide
// for it, the thread block has the address.
RP_INLINE bool will_swap(const struct thread *self, uint32_t hook, uint64_t address)
{
    uint32_t size = size_of_access(hook);
    const uint64_t *expected = self->block->expected;
    bool is_wide = size > sizeof self->block->expected;
    return program_may_access(address, size, true) &&
           (!is_wide || program_may_access(*expected, size, false)) &&
           are_equal((const void *)address, is_wide ? (const void *)*expected : expected, size);
}

// Makes a weak compare-and-swap that would have swapped fail. It still loads the true value.
RP_INLINE void fail_swap(struct thread *self)
{
    self->block->expected[0] ^= 1;
}

// A compare-and-swap that fails is only a load, with an order of its own.
RP_INLINE uint32_t hook_of_failure(const struct thread *self, uint32_t hook)
{
    hook &= ~(RP_HOOK_WRITE | RP_HOOK_RELEASE | RP_HOOK_ACQUIRE);
    return hook | (self->block->manner & RP_MANNER_FAILS_ACQUIRE ? RP_HOOK_ACQUIRE : 0);
}

// Once the scheduler's step has returned: where an atomic access goes, as races/entries.h counts.
RP_INLINE unsigned place_of(const struct thread *self)
{
    return settings.memory_model == MODEL_SC ? 0 : 1 + self->stores_passed;
}

// Likewise: the hook of what the access will really do.
RP_INLINE uint32_t hook_as_done(const struct thread *self, uint32_t hook)
{
    bool fails = hook & RP_HOOK_COMPARE && !will_swap(self, hook, self->block->address);
    return fails ? hook_of_failure(self, hook) : hook;
}
