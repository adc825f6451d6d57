// The CPUs, and the stripe under which they share the kernel's state.
//
// A stripe is a lock whose order of holders is recorded (recorder.h). Each CPU has one, its token,
// which it holds whenever it has a thread. Another CPU takes that token to keep it still.
//
// Stripes are taken in this order: the directory (lines.c), CPUs' tokens, one object's stripe
// (objects.c), the kernel's. The kernel runs with interrupts off, except while it halts.
#pragma once

#include "kernel/thread.h"

#define SWEEPS 4        // how many arrays a CPU can be seen to walk through at once (lines.c)
#define MAX_WANDERING 8 // lines that it gives back at one poll

// What can strike a CPU at a safepoint.
enum signal {
    SIGNAL_STOP = 1,
    SIGNAL_PREEMPT = 2,
    SIGNAL_TIMER = 4,
    SIGNAL_TIMEOUT = 8,
    SIGNAL_LEND_TOKEN = 16,
    SIGNAL_POSTED = 32, // its thread may have been sent one of the program's signals
};

struct entry_page {
    void *kernel_stack;
    uint64_t user_stack;
    struct thread *thread;
    struct cpu *cpu;
};

struct __attribute__((packed)) task_state {
    uint32_t reserved;
    void *kernel_stack;
    uint8_t unused[90];
    uint16_t io_map;
};

struct cpu {
    struct rp_cpu *order;
    uint32_t index;
    uint32_t requests;   // SIGNAL_STOP, SIGNAL_POSTED, or SIGNAL_TIMER; no part of the run
    uint32_t jitters[2]; // how many more hooks, and calls, begin with a short nap
    struct rp_stripe token;
    struct entry_page *entry;
    uint8_t (*permits)[2];

    uint64_t random;
    uint32_t polls, claims, sweeps, wandering_count;
    uint64_t wandering[MAX_WANDERING]; // the lines to give back at its next poll
    uint64_t sweep_ends[SWEEPS];       // the lines after the latest claims
    struct thread *stack_owner;        // whose own stack the permits cover, and how much of it
    uint64_t stack_low, stack_high;
    uint64_t paging_version; // as of its latest flush of the TLB

    struct thread *assigned; // to this idle CPU, under the kernel's stripe
    bool napping;            // so it needs an interrupt to notice
    struct thread idle;

    int64_t position_at_tick;
    uint32_t ticks, ticks_without_step;
    uint64_t gdt[7];
    struct task_state task;
    uint8_t transfer[RP_MAX_TRANSFER];
} __attribute__((aligned(4096)));

extern struct cpu cpus[RP_MAX_CPUS];
extern unsigned cpu_count; // that really run: one, unless the scheduler is parallel

// Shared kernel state is under this stripe, and events about it share this clock.
extern struct rp_stripe kernel_stripe;
extern union rp_clock kernel_clock;

RP_INLINE void lock_kernel(const struct thread *self)
{
    rp_acquire(self->cpu->order, &kernel_stripe);
}

RP_INLINE void unlock_kernel(const struct thread *self)
{
    rp_release(self->cpu->order, &kernel_stripe);
}

RP_INLINE struct cpu *this_cpu(void)
{
    struct cpu *cpu;
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(cpu) : "i"(GS_CPU));
    return cpu;
}

void prepare_interrupts(const char entries[VECTORS][16]);
void set_up_cpu(struct cpu *cpu);
void set_syscall_entry(const char *entry); // for this CPU
