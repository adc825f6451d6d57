// The scheduler under which a run is a function of its seed.
#pragma once

#include "kernel/scheduler.h"

extern const struct scheduler seeded_scheduler;
