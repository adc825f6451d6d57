// The steps of a search's runs.
#pragma once

#include "kernel/scheduler.h"

extern bool is_first_run; // which reports how far it has come

// For the searching scheduler.
int64_t trial_step(struct thread *self, uint32_t hook, uint64_t address);
struct thread *trial_pick(struct thread *self);
_Noreturn void end_trial(struct ending ending);
extern const char trial_entry[];

// For trial.S.
ONE_WAY void on_trial_entry(struct thread *self);
