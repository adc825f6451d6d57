// Which memory the threads of one run truly shared, as against handing it on at a start or a join.
#pragma once

#include "search/steps.h"

void note_sharing(const struct thread *thread);   // of the step that it is about to take
bool was_shared(uint64_t address, uint64_t size); // any of it
