// For each word of the program's memory, the accesses that a later one could race with.
#pragma once

#include "races/clocks.h"

enum manner {
    MANNER_WRITES = 1,
    MANNER_ATOMIC = 2,
    MANNER_FREES = 4,
    // Above the bits: 0, or for the use of a lock or its kin, 1 and its distance from RP_SYNC_INIT.
    MANNER_OPERATION = 16,
};

// One access to one word, and through `earlier` the rest of that word's history. A history never
// changes, so the words of an array that are treated alike share one.
struct access {
    uint32_t uses, thread;
    union {
        struct __attribute__((packed)) {
            struct moment moment;
            uint8_t bytes; // a bit for each one of the word
            uint8_t manner;
        };
        uint64_t stamp;
    };
    uint64_t origin; // says where in the program, to whoever is told of a race
    const struct held_lock *holds;
    struct access *earlier;
};

// Told the first byte that both touch.
extern void (*on_race)(uint64_t address, const struct access *earlier, const struct access *later);

// Of `access`, these need all but `uses`, `bytes` and `earlier`.
void add_access(struct access access, uint64_t address, uint64_t size, const struct clock *clock);
// Has the processor fetch what three coming accesses will need, each one link further than the
// next.
void prefetch_histories(uint64_t soonest, uint64_t later, uint64_t latest);
void add_free(struct access access, uint64_t start, uint64_t end, const struct clock *clock);
void forget_accesses(uint64_t start, uint64_t end);
