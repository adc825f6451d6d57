// What the kernel asks of a scheduler. It knows nothing else about the one in use.
//
// parallel.c has the one that runs threads on all CPUs at once. Those that run one thread at a time
// are in guest/search/, and guest/main.c chooses.
#pragma once

#include "kernel/cpu.h"
#include "kernel/launch.h"

// How a run ends.
struct ending {
    struct thread *subject; // whom it befell, or null if no thread was running
    enum outcome outcome;
    uint64_t status;
    enum cause cause;
    uint64_t address;              // of a fault
    const struct finding *finding; // of a check, or null
};

// The `address` of a run that is ended before its step limit, since it is certain to reach it.
#define ENDLESS_SPIN 1

// Where a run could go several ways. A plan counts the choices, so one of a new kind is only asked
// where a setting says so, and older plans keep their meaning.
enum choice_kind {
    CHOICE_THREAD,   // who takes the next step, by id
    CHOICE_WAITER,   // which waiter is woken, by place in the queue
    CHOICE_QUEUED,   // with no plan: who runs next, by place in the run queue
    CHOICE_SCALE,    // with no plan: the order of size of its quantum
    CHOICE_QUANTUM,  // with no plan: how many steps it may take
    CHOICE_PATIENCE, // a plan's first: how long threads wait in loops before the clock jumps
    CHOICE_REUSE,    // once in a run: whether malloc hands freed blocks out again at once
    CHOICE_SPURIOUS, // whether a wait returns, or a weak compare-and-swap fails, for no reason
    CHOICE_STORE,    // under a weak memory model: how far back in time a load reads
    CHOICE_PLACE,    // and under c11, how far back among a variable's stores a new one goes
};

struct scheduler {
    bool is_parallel; // or else one CPU does all the work
    bool logs_events; // not if its runs are only trials

    // Starts the program and runs it. Every CPU calls this after the boot, and it never returns.
    void (*run)(struct cpu *cpu);

    // A thread is at a safepoint, and may lose its CPU here. It is about to make a call if `hook`
    // is 0, and else the access that `hook` and `address` describe. For a hook, returns its new
    // budget.
    int64_t (*step)(struct thread *self, uint32_t hook, uint64_t address);
    int64_t (*first_budget)(struct cpu *cpu); // of a new thread

    // These have the kernel's stripe.
    void (*make_ready)(struct thread *thread);
    // Takes the thread that follows `self` out of the run queue, and sets its `log`. Null for none.
    struct thread *(*pick)(struct thread *self);
    uint64_t (*now_ns)(struct thread *self); // the program's monotonic clock
    void (*output)(uint64_t descriptor, const void *bytes, size_t size);

    // The rest may be null.

    const char *entry; // of hooks and calls, in place of calls/trap.S's. It need not call `step`
    // Takes one of the options 0 to count - 1. Without it, the kernel takes the usual one.
    uint32_t (*choose)(struct thread *self, enum choice_kind kind, uint32_t count, uint32_t usual);
    // The kernel is about to copy from or to the program's memory.
    void (*before_copy)(struct thread *self, uint64_t address, uint64_t size, bool write);
    void (*admit)(struct thread *thread); // which is new, and not yet ready
    void (*after_join)(void);
    void (*after_call)(struct thread *self); // whose result is in its frame
    // Takes over the end of a run, with the kernel's stripe, and never returns.
    void (*end_run)(struct ending ending);
};

extern struct scheduler scheduler;
