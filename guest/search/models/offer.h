// The choice of which store an access comes after, and how the program is made to go along with it.
//
// Memory always holds the newest value, which is option 0 and the usual one. An access that takes
// an older one is weak. It goes to the stand-in in its thread block, and leaves memory as it is.
#pragma once

#include "races/entries.h"
#include "search/steps.h"

#define MOST_OPTIONS STORES_KEPT
#define MOST_PASSES 16 // accesses that may pass over one store, so that every loop comes to see it

struct value {
    uint8_t bytes[16];
} __attribute__((aligned(8)));

// What the latest choice was among. A story is told from this.
extern struct offer {
    uint32_t count;
    uint32_t rival; // the thread that made the newest store
    struct option {
        struct value value;
        uint32_t stores_passed; // atomic ones, of the same variable
        bool writes;
    } options[MOST_OPTIONS];
} offer;

RP_INLINE bool is_same_value(const struct value *one, const struct value *other)
{
    uint64_t a[2], b[2];
    __builtin_memcpy(a, one, sizeof a);
    __builtin_memcpy(b, other, sizeof b);
    return !((a[0] ^ b[0]) | (a[1] ^ b[1]));
}

struct value value_at(uint64_t address, uint32_t size); // filled up with zeros

bool may_be_weak(const struct thread *self, uint32_t hook, uint64_t address);
// Asks for an option, and if it is a weak one, has the thread's access find that value.
uint32_t take_offer(struct thread *self, enum choice_kind kind, uint32_t hook, uint64_t address);
void end_loan(void); // as soon as the thread is back in the kernel

uint64_t weak_accesses(void); // in this run so far
