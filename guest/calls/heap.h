// The allocator that takes the place of libc's under the check of the heap.
#pragma once

#include "kernel/findings.h"

// The latest block to lie in one slot of the heap.
struct block {
    uint64_t slot, slot_end;
    uint64_t start, size; // as the program asked for it
    const struct block_header *header;
};

// At the start of each slot. It lies in the program's memory, so that it is rewound with it.
struct block_header {
    uint32_t size, shift; // of the block, and from the slot to the block
    uint32_t allocator, allocated_at;
    uint32_t freer, freed_at; // RP_NONE while it is in use
    uint32_t older, newer;    // the neighbours in a ring of free slots
};

RP_INLINE bool is_heap_call(uint64_t number)
{
    return number >= RP_SYS_ALLOCATE && number <= RP_SYS_BLOCK_SIZE;
}

RP_INLINE bool is_freed(struct block block)
{
    return block.header->freer != RP_NONE;
}

// The block in whose slot an address lies, or the last for one past them all. Outside the heap, or
// while that is empty, it has no header.
struct block block_at(uint64_t address);
struct block remembered_block_at(uint64_t address); // or none, if it would take a search

// Ends the run with this act, and with the block's free and allocation.
_Noreturn void blame_block(struct thread *self, enum cause cause, struct act act,
                           struct block block);

int64_t heap_call(struct thread *self);
