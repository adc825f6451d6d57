// The scheduler of a run that follows a plan, and the parts of it that a search builds on.
//
// Before each step outside libc's own affairs, and when a thread has left the CPU, it asks who goes
// next. Below, `self` is the running thread if it can go on, and else null.
#pragma once

#include "search/choice.h"
#include "search/steps.h"

extern const struct scheduler planned_scheduler;

struct thread *usual_next(struct thread *self);
struct thread *wakeable_sleeper(void); // the one whose time may be made to pass, if there is one
// The thread that an option of CHOICE_THREAD stands for, or null if it cannot go next.
struct thread *ready_thread(struct thread *self, struct thread *usual, uint32_t id);
bool is_preemption(struct thread *self, struct thread *next, struct thread *usual);

// Counts and describes the thread's next step, and returns when it may take it.
void await_turn(struct thread *self, uint32_t hook, uint64_t address);
void planned_admit(struct thread *thread);
struct thread *planned_pick(struct thread *self);
