// How a search is cut into rounds, which any boot can run in any order.
//
// Every boot runs the first schedule. Its length sets the step limit and the length of the rounds,
// and each round starts with what that schedule taught, and no more.
#pragma once

#include "search/rerun.h"

struct result run_first_schedule(void);
uint64_t start_of_round(uint64_t number); // a schedule's number
