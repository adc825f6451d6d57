// Lets most steps of a long run pass without a word from the strategy.
#pragma once

#include "search/steps.h"

void begin_skimming_round(void);
bool should_skim(struct actor *actor); // the step that has just been described

// Takes the step at this hook, but for counting it, if it is a plain access that is to be skimmed.
// Only for as many steps as `plain_steps_ahead` allows.
bool skim_quickly(struct thread *self, uint64_t pc);
