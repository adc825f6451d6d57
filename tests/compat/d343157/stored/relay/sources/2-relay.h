// relay: a small multiprocessor kernel that shows how to embed the recorder. Its tasks run in
// ring 0, and pass from CPU to CPU through one queue.
#pragma once

#include "log.h"

#define MAX_TASKS 16

struct queue {
    struct task *first, *last;
};

// A lock that puts its waiters to sleep. All zero is a free one.
struct mutex {
    struct rp_stripe stripe; // guards the rest
    union rp_clock clock;
    bool is_held, was_held;
    uint32_t last_cpu;
    struct queue waiters;
};

// --- What a workload provides

// Runs on the boot CPU before any task, and spawns them.
void set_up(void);
// Runs in the task that ends last, and returns the run's exit status.
int conclude(struct task *self);
// The memory whose final contents go into the fingerprint.
extern const struct span {
    const void *start;
    size_t size;
} final_state;

// --- What a workload may call (tasks.c)

void spawn(void (*body)(struct task *self));
void lock(struct task *self, struct mutex *mutex);
void unlock(struct task *self, struct mutex *mutex);
int64_t yield(struct task *self);
uint64_t entropy(struct task *self);
// Each # in `text` stands for the next of `numbers`.
void print(struct task *self, enum rp_channel channel, const char *text, const uint64_t *numbers);
// Makes the fingerprint depend on a value that the task has read, and returns it.
uint64_t observed(struct task *self, uint64_t value);

// The number after `key` on the kernel's command line (machine.c). Only for set_up.
uint64_t setting(const char *key, uint64_t otherwise);

// --- Within the kernel

_Noreturn void run_tasks(struct rp_cpu *log);
void switch_stacks(void **save, void *load);
