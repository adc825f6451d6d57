// What each thread of a planned run is about to do, and whether it only spins.
#pragma once

#include "search/serial.h"

#define NO_SITE 0
#define SLICE_STEPS 8192

// What a thread is about to do.
struct step {
    uint64_t address; // of memory or of a synchronisation object, or 0
    uint32_t site;    // stands for the instruction, and inside libc for its caller too
    uint32_t hook, call;
    uint32_t size;
    bool writes;    // true of every operation on an object
    bool is_hidden; // libc's own affair, which no other thread can tell from outside
    bool spins;     // a good moment to let another thread go
    bool is_late;   // the thread has used up a time slice
};

// Whether a strategy may pick a thread.
enum readiness {
    READY_AT_ONCE, // and with no pick: the order of its step and others' is not known to matter
    READY_SURELY,
    READY_WITH_LOCK, // if that is free
    READY_PERHAPS,
};

// A thread, as the search sees it.
struct actor {
    struct thread *thread;
    struct step step;
    uint32_t steps, internal_locks;
    uint64_t value_before; // of an atomic update

    // A spin is a cycle of steps that repeats while nothing changes.
    uint64_t anchor, changes_seen;
    uint32_t cycle, last_cycle, age, repeats, span;

    enum readiness readiness;
    const struct object *needed; // by its step, which waits for as long as it takes to get it
    uint32_t owed_choices;       // steps to come that are not to be skimmed
    uint64_t priority;
    uint64_t watched, watched_value; // a variable that it keeps reading
    uint32_t watched_size, watched_age, stale_reads;
};

RP_INLINE struct actor *actor_of(const struct thread *thread)
{
    return thread->for_scheduler;
}

RP_INLINE bool matters(const struct actor *actor)
{
    return actor->readiness != READY_AT_ONCE;
}

RP_INLINE bool conflict(const struct step *a, const struct step *b)
{
    return (a->writes || b->writes) && a->address < b->address + b->size &&
           b->address < a->address + a->size;
}

RP_INLINE bool is_plain_access(uint32_t hook) // which reads or writes, but not both
{
    return (hook + RP_HOOK_READ) & RP_HOOK_WRITE;
}

void make_actor(struct thread *thread);
void describe_step(struct actor *actor, uint32_t hook, uint64_t address);
void take_step(struct actor *actor, uint32_t hook, uint64_t address);

// A quicker way to do both for a plain access, which leaves `steps` to the caller. It does nothing,
// and returns false, if the step is hidden or may spin.
bool take_plain_step(struct thread *self, uint64_t pc, uint32_t hook, uint64_t address);
uint32_t plain_steps_ahead(const struct actor *actor); // that may go that way, after this one

bool is_spinning(const struct actor *actor, uint32_t repeats);
uint64_t peek(uint64_t address, uint32_t size); // 0 if the program could not read it either
