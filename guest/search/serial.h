// What the schedulers that run one thread at a time have in common.
//
// No CPU is ever given permits, so every access to shared memory is a step. One vCPU does all the
// work, and logs each thread's events as those of the CPU that the seed placed it on. The clock is
// virtual: it counts steps, and jumps when all threads sleep.
#pragma once

#include "kernel/scheduler.h"

#define SERIAL_BUDGET 256

uint64_t virtual_clock_ns(void);
uint64_t steps_taken(void);
uint64_t draw_from_seed(void);

void count_step(struct thread *self); // which may wake sleepers, or end the run at the step limit

// These need the kernel's stripe.
void jump_to_deadline(void);
bool await_ready_thread(void); // false if no thread can ever run again
struct thread *take_from_queue(struct thread *chosen);

// For a struct scheduler.
_Noreturn void serial_run(struct cpu *cpu);
int64_t serial_budget(struct cpu *cpu);
void serial_admit(struct thread *thread);
void serial_make_ready(struct thread *thread);
uint64_t serial_now_ns(struct thread *self);
