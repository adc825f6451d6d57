// Runs one schedule of a search under its strategy.
#pragma once

#include "search/rerun.h"
#include "search/steps.h"

struct result run_schedule(uint64_t number); // and writes it into the plan
void begin_later_round(void);                // after schedule 0, which begins the first
uint64_t longest_pass(void);                 // in steps, of this round's runs that ended

// While a strategy is the guide.
extern bool is_steering;
struct thread *steer_routinely(struct thread *self); // as `choose` would, when no thread sleeps
bool may_go_unsteered(void); // whether the strategy can do without the next choices
void note_unsteered(uint64_t choices);
void await_mutex(struct actor *actor);
