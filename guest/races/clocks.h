// Vector clocks, which say what happened before what.
//
// A clock has a time for each slot. A thread takes a slot when it starts, and counts its time up
// whenever it lets others see what it has done. strands.h hands the slots out.
#pragma once

#include "races/port.h"

#define MAX_SLOTS 1024

// For each slot, the latest time that came before. All zero knows of nothing.
struct clock {
    uint32_t *times;
    uint32_t size; // a power of two
};

struct __attribute__((packed)) moment {
    uint32_t time;
    uint16_t slot;
};

// A thread, as the clocks see it.
struct strand {
    struct clock clock;
    struct clock at_fence; // its clock at its latest release fence
    struct clock loaded;   // what its relaxed loads leave for an acquire fence
    uint32_t id;
    uint16_t slot;

    // The rest is for this folder alone.
    bool has_ended, is_awaited, is_replaced;
    uint8_t unwatched_locks;
    uint32_t last_access;          // its time at the latest access outside its own stack
    uint64_t stack;                // the lowest address of that
    struct meeting *meeting;       // at the barrier where it waits
    const struct held_lock *holds; // of libc's own locks, the latest first
};

RP_INLINE uint32_t time_in(const struct clock *clock, unsigned slot)
{
    return slot < clock->size ? clock->times[slot] : 0;
}

RP_INLINE bool knows(const struct clock *clock, struct moment moment)
{
    return time_in(clock, moment.slot) >= moment.time;
}

RP_INLINE struct moment now_of(const struct strand *strand)
{
    return (struct moment){strand->clock.times[strand->slot], strand->slot};
}

void merge_clock(struct clock *into, const struct clock *from);
void copy_clock(struct clock *into, const struct clock *from);
void drop_clock(struct clock *clock);                  // which gives its memory back
void advance(struct clock *clock, struct moment past); // to just after that moment

void release_into(struct strand *strand, struct clock *clock);

// C11's rules for one atomic operation, whose order is in the bits of its `hook`. A store has a
// clock, which is what a load of it acquires.
void acquire_by_load(struct strand *strand, const struct clock *of_store, uint32_t hook);
void release_by_store(struct strand *strand, struct clock *of_store, uint32_t hook);
void pass_fence(struct strand *strand, uint32_t hook);
