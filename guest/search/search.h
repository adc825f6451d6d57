// The scheduler of a boot that searches. It runs the program again and again as a planned run whose
// plan is being written, so whatever it finds repeats without it.
#pragma once

#include "kernel/scheduler.h"

extern const struct scheduler searching_scheduler;
