// Happens-before: what synchronisation does to the clocks.
#pragma once

#include "races/clocks.h"

// One of libc's own locks that a thread holds, and those that it took earlier. Equal lists are the
// same list.
struct held_lock {
    uint64_t address;
    bool is_ordering; // the program may rely on it
    const struct held_lock *earlier;
    struct held_lock *next_alike; // in order.c's table
};

// The arguments are those of enum rp_sync. A release comes before the operation, and an acquisition
// once it has succeeded, so that no order is missed.
void begin_operation(struct strand *strand, unsigned operation, uint64_t address, uint64_t value,
                     unsigned flags);
void end_operation(struct strand *strand, unsigned operation, uint64_t address, uint64_t value,
                   unsigned flags);

void forget_order(uint64_t start, uint64_t end); // memory that is used anew holds no lock

// The load comes before an atomic access is checked for races, and the store after that. entries.h
// says what a place is.
void load_atomic(struct strand *strand, uint64_t address, uint32_t hook, unsigned place);
void store_atomic(struct strand *strand, uint64_t address, uint32_t hook, unsigned place);
