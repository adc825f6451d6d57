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

// Under the kernel's stripe, with a bit for each of the program's signals. See calls/signals.c.
struct signal_state {
    uint64_t pending, blocked;
    uint64_t of_process; // which of those that are pending another thread could take as well
    uint64_t awaited;    // by sigwait
    uint64_t old_mask;   // that sigsuspend has replaced
    bool has_old_mask, resists_cancelling;
    uint8_t openness; // of the wait that it is in
};

#define MAX_READ_HOLDS 8

struct read_hold {
    const struct object *object;
    uint64_t pc;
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
    bool has_signal; // as far as it has noticed. Only the CPU that runs it touches this
    uint64_t lent_low, lent_high;

    struct queue *queue; // the one that it is in
    struct thread *next;
    uint64_t deadline;
    struct thread *next_timer;
    bool timed_out;
    uint64_t awaited;    // an object's address or a thread's id, for the report of a deadlock
    uint32_t awaited_by; // the number of a call
    uint32_t futex_bits;
    struct object *awaited_object;

    struct queue joiner;
    bool detached, joined;
    uint64_t value;

    struct signal_state signals;
    uint32_t stores_passed; // newer than the one that its atomic access comes after
    void *for_scheduler;
    void *kernel_sp;
    struct vector_state vectors;

    uint32_t spurious_count;

    // For calls/misuse.c.
    const struct object *wanted_lock; // by the call that it is in
    uint32_t read_hold_count, unlisted_reads;
    struct read_hold read_holds[MAX_READ_HOLDS];
};

extern struct thread threads[RP_MAX_THREADS];
extern unsigned thread_slots; // how many of them have been used
extern unsigned threads_made; // which is also the next id
extern unsigned live_threads;
extern unsigned most_threads; // at one time, with those that wait to be joined
extern struct queue run_queue;

// These need the kernel's stripe.
struct thread *find_thread(uint64_t id);
void enqueue(struct queue *queue, struct thread *thread);
void dequeue(struct thread *thread);
unsigned queue_length(const struct queue *queue);
struct thread *queued_at(const struct queue *queue, unsigned place);

RP_INLINE uint64_t due_signals(const struct thread *thread)
{
    return thread->signals.pending & ~thread->signals.blocked;
}

RP_INLINE void notice_signals(struct thread *self)
{
    self->has_signal = due_signals(self);
}

// What rp_mix in hooks.inc makes of a thread's checksum when the thread loads a value.
RP_INLINE uint64_t checksum_after(uint64_t checksum, uint64_t value)
{
    return __builtin_rotateleft64(checksum, 29) * 0x2545f491 ^ value;
}

uint64_t stack_top(const struct thread *thread);
struct thread *stack_owner(uint64_t address); // also for the gap below a stack
bool is_on_stack_of(const struct thread *thread, uint64_t address); // likewise
