// What each step touches, and what it would have to wait for.
#pragma once

#include "search/exhaustive/tree.h"
#include "search/steps.h"

// Where a thread stands. All zero for one that has yet to start.
struct intent {
    enum {
        AT_START,
        AT_STEP,
        IN_CALL
    } stage;
    uint32_t hook;
    uint64_t address;
};

extern struct intent intents[MAX_EXHAUSTIVE_THREADS]; // by id

// The gate that the thread would only block at, if it is shut. Such a thread cannot move.
struct gate gate_of(const struct thread *thread);
bool is_shut(struct gate gate);

// These add to the running thread's move.
void touch_step(struct move *move, struct thread *thread);
void touch_results(struct move *move); // of the step before, which has happened by now
void touch_copy(struct move *move, uint64_t address, uint64_t size, bool write); // by the kernel
void touch_slot(struct move *move, uint64_t address); // of the kernel's allocator
void touch_new_thread(struct move *move, const struct thread *thread);
