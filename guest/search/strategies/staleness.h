// Decides, under any strategy, which accesses of a run are weak.
#pragma once

#include "search/choice.h"

void begin_staleness(void); // before a run
uint32_t draw_staleness(const struct choice *choice);
