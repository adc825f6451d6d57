// Shrinks a failing schedule, and reports its plan and its story.
#pragma once

#include "kernel/base.h"

void shrink(uint64_t schedule);
