// How a traced replay gets to see the accesses that did not enter the kernel in the recording.
#pragma once

#include "kernel/cpu.h"

void start_logging(struct cpu *cpu);
void empty_log(void); // into the trace

// These are about the hook that the thread has entered the kernel by.
void complete_rewritten_hook(struct thread *self); // if it is one
bool pass_if_permitted(struct thread *self);
bool hasten_hook(const struct thread *self, uint32_t hook); // whether it goes without stacks

// If this fault is a hook's at the end of the log, takes its access back until the log has room.
bool suspend_logging(const struct frame *frame);
void resume_logging(struct frame *frame);
