// Reports what happens under `plan`, as notes for a reader.
#pragma once

#include "kernel/base.h"

uint64_t tell_story(void); // returns how many notes it left out
