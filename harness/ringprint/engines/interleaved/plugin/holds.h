// Varies an image's interleaving from some count on, and holds vCPUs before chosen instructions.
// docs/internals/interleaving.md has the design, and holds.py the other end.
#pragma once

#include "plugin.h"

enum {
    MAX_HOLDS = 3
};

// holds.c: decides which vCPU is kept from running, and for how long.

extern struct variation {
    uint64_t start;            // a count
    uint64_t seed, mean_slice; // of the slices from there on
    uint64_t hold_count;
    struct hold {
        uint64_t site, skips, length;
    } holds[MAX_HOLDS];

    // The guest cannot tell what these are.
    uint64_t watches, learns, tells; // without the first in every run, the others do nothing
    uint64_t told_addresses[MAX_HOLDS];
} variation;

enum hold_note {
    HOLD_NOTE_HELD,
    HOLD_NOTE_RELEASED,
    HOLD_NOTE_ACCESS,
    HOLD_NOTE_HELD_ACCESS, // the one that a vCPU was held before
};

uint64_t awaited_site(void);        // or 0
bool take_held_site(uint64_t site); // whether the running vCPU was last held there, just once
void tell_hold(enum hold_note kind, unsigned cpu, uint64_t pc, uint64_t address, uint64_t size,
               uint64_t value);

// kernel_conflicts.c: finds the kernel's instructions at which vCPUs touch the same memory.

void kernel_conflicts_watch(instruction *each, uint64_t site);
void kernel_conflicts_forget(void);
