// Reports what happens under `plan`, as notes for a reader.
#pragma once

#include "search/protocol.h"

uint64_t tell_story(struct symptom symptom); // returns how many notes it left out
