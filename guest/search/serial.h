// What the schedulers that run one thread at a time have in common.
//
// No CPU is ever given permits, so every access to shared memory is a step. One vCPU does all the
// work, and logs each thread's events as those of the CPU that the seed placed it on. The clock is
// virtual: it counts steps, and jumps when all threads sleep or wait for one that does.
#pragma once

#include "kernel/scheduler.h"

#define SERIAL_BUDGET 256

extern uint64_t step_cutoff;  // of steps from a run's start or resumption: as the limit, if sooner
extern uint64_t step_ceiling; // takes the place of the step limit, if it is higher

RP_INLINE uint64_t scramble(uint64_t word)
{
    word *= 0x9e3779b97f4a7c15;
    return word ^ word >> 32;
}

uint64_t virtual_clock_ns(void);
uint64_t steps_taken(void);
uint64_t clock_reads(void); // by the program
uint64_t draw_from_seed(void);

void count_step(struct thread *self);   // which may wake sleepers, or end the run at the step limit
void count_plain_steps(uint64_t count); // where neither can happen
uint64_t last_allowed_step(void);

// These need the kernel's stripe.
void jump_to(uint64_t deadline);
bool await_ready_thread(void); // false if no thread can ever run again
struct thread *take_from_queue(struct thread *chosen);

// For a struct scheduler.
_Noreturn void serial_run(struct cpu *cpu);
_Noreturn void serial_resume(struct cpu *cpu); // after a rewind to a mark that has moved
int64_t serial_budget(struct cpu *cpu);
void serial_admit(struct thread *thread);
void serial_make_ready(struct thread *thread);
uint64_t serial_now_ns(struct thread *self);
