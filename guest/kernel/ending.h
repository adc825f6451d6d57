// The ways in which a run ends.
#pragma once

#include "kernel/scheduler.h"

// What a shell reports for SIGILL, SIGABRT, SIGFPE and SIGSEGV.
#define STATUS_ILLEGAL 132
#define STATUS_ABORTED 134
#define STATUS_ARITHMETIC 136
#define STATUS_SEGMENTATION 139
#define STATUS_MISSING 127 // as Linux's loader has it for a symbol that is missing

extern bool run_ended;                              // under the kernel's stripe
extern void (*add_to_outcome)(struct thread *self); // called with all other CPUs parked

// Adds pages to the digest in the run's last event. No other CPU may be running the program.
void digest_memory(uint64_t start, uint64_t end);

// These take over the kernel's stripe.
_Noreturn void end_run(struct thread *self, struct ending ending);
_Noreturn void time_out(struct thread *self, enum cause cause);

// These need only the token, and take it over.
_Noreturn void fault_at(struct thread *self, uint64_t address);
_Noreturn void park(struct thread *self);
