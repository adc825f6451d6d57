// Runs one schedule of a search under its strategy.
#pragma once

#include "search/rerun.h"
#include "search/steps.h"

struct result run_schedule(uint64_t number); // and writes it into the plan
void await_mutex(struct actor *actor);
