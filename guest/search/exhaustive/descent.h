// One run of an exhaustive search: down the tree's path, and on from its end.
#pragma once

#include "search/rerun.h"

void prepare_descents(void); // from then on, the scheduler serves only these

// Returns false for a run that was given up, or that another stands for.
bool descend(struct result *result);
