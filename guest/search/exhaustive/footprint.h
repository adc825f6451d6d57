// What a move reads and writes. Two moves commute unless one writes what the other touches.
//
// All that threads share has an address: memory its own, and the kernel's state one above that. A
// footprint may hold more than was touched, which costs schedules, but never less.
#pragma once

#include "kernel/base.h"

#define MOST_TOUCHES 14

#define AT_OBJECTS (1ul << 40) // plus the address of a lock, a condition, a futex and so on
#define AT_THREADS (2ul << 40) // plus an id: whether it has started, ended or been claimed
#define AT_STACKS (3ul << 40)  // plus a slot: whether a thread lives on that stack

#define AT_THREAD_TABLE (4ul << 40) // the next id, and the free slots
#define AT_ALLOCATOR (AT_THREAD_TABLE + 8)
#define AT_SYSTEM (AT_THREAD_TABLE + 16) // files, pipes, output, entropy and signals' actions

enum touch_kind {
    TOUCH_READ = 0,
    TOUCH_WRITE = 1,
    TOUCH_UNSTOPPABLE = 2, // no thread can be switched out before it, though it holds no lock
    TOUCH_UPSETTING = 4,   // it may tell a thread that waits from one that is about to
};

struct touch {
    uint64_t start;
    uint32_t size, kind;
};

struct footprint {
    uint64_t touched, written; // a bit for each hash of a word, to rule most conflicts out
    uint32_t count;
    bool is_global; // it conflicts with every move
    struct touch touches[MOST_TOUCHES];
};

RP_INLINE void clear_footprint(struct footprint *footprint)
{
    footprint->touched = footprint->written = footprint->count = footprint->is_global = 0;
}

void add_touch(struct footprint *footprint, struct touch touch);
void add_footprint(struct footprint *into, const struct footprint *from);

// The kinds of all the touches that conflict, together. Each conflict has a TOUCH_WRITE.
uint32_t conflicting_kinds(const struct footprint *one, const struct footprint *other);
uint32_t kinds_at(const struct footprint *footprint, uint64_t address);

RP_INLINE uint32_t conflict_of(const struct footprint *one, const struct footprint *other)
{
    bool may_overlap = (one->written & other->touched) | (one->touched & other->written);
    return (one->is_global | other->is_global) | (may_overlap ? conflicting_kinds(one, other) : 0);
}
