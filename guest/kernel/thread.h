// Threads, the queues that they wait in, and where their stacks lie.
#pragma once

#include "kernel/base.h"
#include "kernel/uapi.h"
#include "kernel/x86.h"

// Under the kernel's stripe.
struct queue {
    struct thread *first, *last;
};

struct vector_state {
    uint8_t xmm[16][16];
    uint32_t mxcsr;
    uint16_t x87_control;
    bool has_x87_state;
    uint32_t x87_state[27]; // as fnsave writes it
};

enum thread_state {
    THREAD_FREE,
    THREAD_NEW,
    THREAD_RUNNABLE,
    THREAD_BLOCKED,
    THREAD_ENDED
};

struct thread {
    struct cpu *cpu;     // where it runs, or last ran
    struct rp_cpu *log;  // whose events its events are
    struct frame *frame; // at the top of its kernel stack
    struct rp_thread_block *block;
    uint64_t pc;       // the program's own instruction behind this kernel entry
    uint64_t checksum; // as of this kernel entry
    uint32_t id;
    enum thread_state state;

    // Whether other threads hold lines of its stack, and which. See lines.c.
    bool lent;
    uint64_t lent_low, lent_high;

    struct queue *queue; // the one that it is in
    struct thread *next;
    uint64_t deadline;
    struct thread *next_timer;
    bool timed_out;
    uint64_t awaited; // an object's address or a thread's id, for the report of a deadlock
    enum rp_sync awaited_by;
    struct object *awaited_object;

    struct queue joiner;
    bool detached, joined;
    uint64_t value;

    void *for_scheduler;
    void *kernel_sp;
    struct vector_state vectors;
};

extern struct thread threads[RP_MAX_THREADS];
extern unsigned thread_slots; // how many of them have been used
extern unsigned threads_made; // which is also the next id
extern unsigned live_threads;
extern struct queue run_queue;

// These need the kernel's stripe.
struct thread *find_thread(uint64_t id);
void enqueue(struct queue *queue, struct thread *thread);
void dequeue(struct thread *thread);
unsigned queue_length(const struct queue *queue);
struct thread *queued_at(const struct queue *queue, unsigned place);

uint64_t stack_top(const struct thread *thread);
struct thread *stack_owner(uint64_t address); // also for the gap below a stack
