// The scheduler of a run that follows a plan, and the parts of it that a search builds on.
//
// Before each step outside libc's own affairs, and when a thread has left the CPU, it asks who goes
// next. Below, `self` is the running thread if it can go on, and else null.
#pragma once

#include "search/choice.h"
#include "search/steps.h"
#include "search/waiting.h"

// How long ready threads may be held up so that a sleep can end, in all of a run, and so that a
// timed wait can. Without a bound, every generous timeout would be reported as a bug.
#define MOST_HOLD_UP_NS 2000000000
#define MOST_TIMED_WAIT_NS 100000000

// The last option of CHOICE_PATIENCE: all of it, and the plan may end any thread's sleep.
#define PLAN_ENDS_SLEEPS (MOST_PATIENCE + 1)

extern const struct scheduler planned_scheduler;

uint32_t choose_patience(void); // before anything else in a run
uint64_t time_left(const struct thread *sleeper);
struct thread *usual_next(struct thread *self);
struct thread *wakeable_sleeper(void); // the one whose time may be made to pass, if there is one
struct thread *sleeper_after(uint64_t spent_ns); // likewise, had threads been held up for so long
// The thread that an option of CHOICE_THREAD stands for, or null if it cannot go next. A plan
// may name the one that yields.
struct thread *ready_thread(struct thread *self, struct thread *usual, uint32_t id);

// Of the thread that has just left the CPU, if any has.
RP_INLINE bool is_yielding(const struct thread *thread)
{
    return thread && thread->state == THREAD_RUNNABLE && !thread->queue && thread->id != RP_NONE;
}

RP_INLINE bool has_choice(const struct step *step)
{
    return !step->is_hidden || step->is_late || step->spins;
}

// Counts and describes the thread's next step, and returns when it may take it.
void await_turn(struct thread *self, uint32_t hook, uint64_t address);
void preempt_for(struct thread *self, struct thread *next);            // a part of that
void begin_turn(struct thread *self, uint32_t hook, uint64_t address); // and its last
void planned_admit(struct thread *thread);
struct thread *planned_pick(struct thread *self);
