// The checks that a search makes in every schedule, and how one of them ends a run.
#pragma once

#include "kernel/scheduler.h"

#define MAX_ACTS 4

// What a thread did: one of these, or else an operation of enum rp_sync.
enum deed {
    DEED_NONE,
    DEED_READ,
    DEED_WRITE,
    DEED_ATOMIC_READ,
    DEED_ATOMIC_WRITE,
    DEED_ALLOCATE,
    DEED_FREE,
    DEED_MEASURE,   // asks for a block's size
    DEED_AWAIT,     // is in a wait that needs the object
    DEED_WAIT_WITH, // begins to wait on a condition, with this mutex
};

struct act {
    uint32_t deed, thread;  // the thread by its id
    uint64_t pc;            // in the program's own code, or 0
    uint64_t address, size; // for an operation on a thread, the address is its id
};

// The first act is the one that went wrong, and the others, up to DEED_NONE, are the earlier ones
// that explain it. The harness puts the cause into words in recording/findings.py.
struct finding {
    enum outcome outcome;
    enum cause cause;
    struct act acts[MAX_ACTS];
};

// Only a search and the runs that it plans have checks, so one thread runs at a time.
RP_INLINE bool is_checking(enum check check)
{
    return rp_rarely(settings.checks & check);
}

RP_INLINE struct act act_of(const struct thread *self, uint32_t deed, uint64_t address,
                            uint64_t size)
{
    return (struct act){deed, self->id, self->pc, address, size};
}

// Needs only the token, and takes it over. The caller holds no other stripe.
_Noreturn void end_with_finding(struct thread *self, const struct finding *finding);
