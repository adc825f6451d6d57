// A clock is an array of times, as long as the highest slot that it knows of needs.
#include "races/clocks.h"

#include "kernel/uapi.h"
#include "races/pool.h"

#define LEAST_SIZE 4

_Static_assert(MAX_SLOTS * sizeof(uint32_t) <= PAGE_SIZE, "a clock has to fit in a page");
_Static_assert(MAX_SLOTS >= RP_MAX_THREADS, "each live thread needs a slot");

void drop_clock(struct clock *clock)
{
    if (clock->size)
        give_bytes(clock->times, clock->size * sizeof *clock->times);
    *clock = (struct clock){0};
}

static OUTLINED void widen(struct clock *clock, uint32_t size)
{
    uint32_t *times = take_bytes(size * sizeof *times);
    if (clock->size)
        memcpy(times, clock->times, clock->size * sizeof *times);
    drop_clock(clock);
    *clock = (struct clock){times, size};
}

void merge_clock(struct clock *into, const struct clock *from)
{
    if (rp_rarely(into->size < from->size))
        widen(into, from->size);
    uint32_t *times = into->times;
    const uint32_t *others = from->times;
    for (size_t first = 0, size = from->size; first < size; first += LEAST_SIZE)
        for (size_t slot = first; slot < first + LEAST_SIZE; slot++)
            times[slot] = max(times[slot], others[slot]);
}

void copy_clock(struct clock *into, const struct clock *from)
{
    if (into->size != from->size) {
        drop_clock(into);
        merge_clock(into, from);
        return;
    }
    for (size_t first = 0, size = from->size; first < size; first += LEAST_SIZE)
        __builtin_memcpy(into->times + first, from->times + first, LEAST_SIZE * sizeof(uint32_t));
}

void advance(struct clock *clock, struct moment past)
{
    if (rp_rarely(past.slot >= clock->size))
        widen(clock, 2u << (31 - __builtin_clz(past.slot | (LEAST_SIZE - 1))));
    if (rp_rarely(past.time == UINT32_MAX))
        pass_limit("a thread synchronises more than 4 billion times: give it less to do");
    clock->times[past.slot] = past.time + 1;
}

void release_into(struct strand *strand, struct clock *clock)
{
    merge_clock(clock, &strand->clock);
    advance(&strand->clock, now_of(strand));
}

void acquire_by_load(struct strand *strand, const struct clock *of_store, uint32_t hook)
{
    merge_clock(hook & RP_HOOK_ACQUIRE ? &strand->clock : &strand->loaded, of_store);
}

void release_by_store(struct strand *strand, struct clock *of_store, uint32_t hook)
{
    if (hook & RP_HOOK_RELEASE)
        release_into(strand, of_store);
    else
        merge_clock(of_store, &strand->at_fence);
}

void pass_fence(struct strand *strand, uint32_t hook)
{
    if (hook & RP_HOOK_ACQUIRE)
        merge_clock(&strand->clock, &strand->loaded);
    if (hook & RP_HOOK_RELEASE)
        release_into(strand, &strand->at_fence);
}
