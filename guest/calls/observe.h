// Tells the race detector what the program does: the one in this kernel under a check of races, or
// the harness's in a traced replay.
#pragma once

#include "kernel/cpu.h"

// Whether this boot is observed. CPU 0 calls it before the others start.
bool start_observing(struct cpu *cpu);
bool on_observed_fault(struct thread *self); // true if it was no fault of the program's
