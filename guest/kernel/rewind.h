// Takes a boot with one CPU back to an earlier moment, to run the program again from there.
//
// That moment is the mark. At first it is before the program's start, and it may be moved once, to
// a step that the program takes while it has one thread.
#pragma once

#include "kernel/cpu.h"

void prepare_rewind(void); // once, before the first run
void rewind_run(void);

// With no stripe but the CPU's token. Gives up the run, and calls `leave`, which must not return.
// This returns in each run that resume_run starts.
void move_mark(struct thread *self, void (*leave)(void));

// After a rewind to a mark that has moved. Returns when no thread can run, with the kernel's
// stripe.
void resume_run(struct cpu *cpu);
