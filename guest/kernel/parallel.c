// The parallel scheduler: threads run on all CPUs at once, and share one run queue. Whatever
// depends on the host's timing reaches the run as a signal or an input, which the recorder keeps.
#include "kernel/parallel.h"

#include "kernel/apic.h"
#include "kernel/console.h"
#include "kernel/dispatch.h"
#include "kernel/ending.h"
#include "kernel/lines.h"
#include "kernel/paging.h"
#include "kernel/perturb.h"
#include "kernel/program.h"
#include "kernel/timers.h"

#define LEAST_BUDGET 16
#define MOST_BUDGET 4096
#define JITTERS 48 // how many of its first hooks, and calls, a CPU naps at: see live_signals
#define IDLE_SPINS 2000

static uint32_t busy_cpus; // a bit for each CPU that has a thread, or has been assigned one

static uint64_t monotonic_ns(struct thread *self)
{
    static uint64_t latest_reading;
    uint64_t now = rp_replaying() ? 0 : host_clock_ns();
    rp_input(self->cpu->order, &now, sizeof now);
    if (rp_off_schedule && next_deadline() != NEVER) // the recorded readings no longer fit
        now = next_deadline();
    return latest_reading = max(latest_reading, now); // the host's cores may disagree a little
}

// Polls are dense at first, so that a short run interleaves finely, and grow sparse in a long one.
// The budget depends on the run alone, so a replay polls at the same instructions.
RP_INLINE int64_t next_budget(struct cpu *cpu)
{
    if (cpu->polls >= MOST_BUDGET)
        return MOST_BUDGET;
    uint32_t most = LEAST_BUDGET + cpu->polls++;
    return most / 2 + next_random(&cpu->random) % (most / 2);
}

// Reads shared state without its stripe. That is safe because the answer is itself recorded.
static OUTLINED uint32_t live_signals(struct cpu *cpu, bool at_call)
{
    uint32_t signals = 0;
    uint32_t requests = rp_peek(cpu->requests);
    if (requests & SIGNAL_STOP)
        return SIGNAL_STOP;
    if (requests & SIGNAL_POSTED)
        signals |=
            __atomic_fetch_and(&cpu->requests, ~SIGNAL_POSTED, __ATOMIC_SEQ_CST) & SIGNAL_POSTED;
    if (requests & SIGNAL_TIMER) {
        __atomic_fetch_and(&cpu->requests, ~SIGNAL_TIMER, __ATOMIC_RELAXED);
        uint64_t now = host_clock_ns();
        signals |= now >= launch.timeout_ns ? SIGNAL_TIMEOUT : 0;
        signals |= now >= next_deadline() ? SIGNAL_TIMER | SIGNAL_PREEMPT : 0;
        signals |= rp_peek(run_queue.first) ? SIGNAL_PREEMPT : 0;
    }
    if (rp_peek(cpu->token.waiters))
        return signals | SIGNAL_LEND_TOKEN;
    // Without jitter, the threads of a short run would go one after the other. Main is spared at
    // its calls, most of which start the others.
    bool is_main = cpu->entry->thread->id == 0;
    if (!cpu->jitters[at_call] || (is_main && (at_call || rp_peek(live_threads) == 1)))
        return signals;
    cpu->jitters[at_call]--;
    // Where lines are owned, the others get on only if this CPU lets go of its token meanwhile.
    if (launch.orders_memory)
        return signals | SIGNAL_LEND_TOKEN;
    jitter();
    return signals;
}

static OUTLINED void obey_signals(struct thread *self, uint32_t signals)
{
    if (signals & SIGNAL_STOP)
        park(self);
    if (signals & SIGNAL_LEND_TOKEN)
        lend_token(self);
    if (!(signals & ~SIGNAL_LEND_TOKEN))
        return;
    lock_kernel(self);
    notice_signals(self);
    if (signals & SIGNAL_TIMEOUT)
        time_out(self, CAUSE_NONE);
    if (signals & SIGNAL_TIMER)
        expire_timers(monotonic_ns(self));
    if (signals & (SIGNAL_TIMER | SIGNAL_PREEMPT))
        give_way(self, REASON_PREEMPT);
    unlock_kernel(self);
}

INLINED int64_t parallel_step(struct thread *self, uint32_t hook, uint64_t address)
{
    struct cpu *cpu = self->cpu;
    bool is_quiet = !(rp_peek(cpu->requests) | rp_peek(cpu->token.waiters) | cpu->jitters[!hook]);
    uint32_t signals = rp_signal(cpu->order, is_quiet ? 0 : live_signals(cpu, !hook));
    if (rp_rarely(signals))
        obey_signals(self, signals);
    if (!hook)
        return 0;
    if (hook != RP_HOOK_POLL)
        claim_lines(self, address, hook >> RP_HOOK_SIZE_SHIFT, hook & RP_HOOK_WRITE);
    else if (self->cpu->wandering_count)
        give_back_lines(self->cpu);
    recall_stack(self);
    return next_budget(self->cpu);
}

static void claim_for_copy(struct thread *self, uint64_t address, uint64_t size, bool write)
{
    if (RP_RECORDING && launch.orders_memory)
        claim_lines(self, address, size, write);
}

// An idle CPU gets the thread at once, by preference the one that still owns its lines.
static void make_ready(struct thread *thread)
{
    uint32_t idle = ~busy_cpus % (1u << cpu_count);
    if (!idle) {
        enqueue(&run_queue, thread);
        return;
    }
    struct cpu *cpu = idle >> thread->cpu->index & 1 ? thread->cpu : &cpus[__builtin_ctz(idle)];
    busy_cpus |= 1u << cpu->index;
    // A full barrier: either this CPU sees that one asleep, or that one sees its thread.
    __atomic_exchange_n(&cpu->assigned, thread, __ATOMIC_SEQ_CST);
    if (rp_peek(cpu->napping))
        rp_port_wake(cpu->index);
}

// Takes this thread, if there is one, from the run queue.
static struct thread *take(struct cpu *cpu, struct thread *next)
{
    if (!next)
        return NULL;
    next->log = cpu->order;
    next = perturb_pick(next, true);
    if (next)
        dequeue(next);
    return next;
}

static struct thread *pick(struct thread *self)
{
    struct thread *next = take(self->cpu, run_queue.first);
    if (!next && self->state != THREAD_RUNNABLE)
        busy_cpus &= ~(1u << self->cpu->index);
    return next;
}

// Waits, unseen by the run, until this CPU has a reason to take a step.
static uint32_t await_work(struct cpu *cpu)
{
    for (unsigned spins = IDLE_SPINS; spins; spins--)
        if (rp_peek(cpu->assigned))
            return 0;
    for (;;) {
        __atomic_exchange_n(&cpu->napping, true, __ATOMIC_SEQ_CST);
        if (rp_peek(cpu->requests) & SIGNAL_STOP)
            return SIGNAL_STOP;
        if (rp_peek(cpu->assigned))
            return 0;
        uint64_t now = host_clock_ns(), deadline = next_deadline();
        // A running thread makes a better place for a timeout than a sleeping one.
        if (now >= launch.timeout_ns && !rp_peek(busy_cpus))
            return SIGNAL_TIMEOUT;
        if (now >= deadline)
            return SIGNAL_TIMER;
        nap(deadline - now);
    }
}

static void take_idle_step(struct cpu *cpu, uint32_t signals)
{
    struct thread *idle = &cpu->idle;
    if (signals & SIGNAL_TIMEOUT)
        time_out(idle, CAUSE_NONE);
    if (signals & SIGNAL_TIMER)
        expire_timers(monotonic_ns(idle));
    struct thread *next = cpu->assigned;
    cpu->assigned = NULL;
    if (next && perturb_dispatch(idle->log)) {
        enqueue(&run_queue, next);
        next = take(cpu, next) ?: idle;
    } else if (!next && run_queue.first) {
        busy_cpus |= 1u << cpu->index;
        next = take(cpu, run_queue.first) ?: idle;
    }
    if (next) {
        next->log = cpu->order;
        switch_to(idle, next, REASON_DISPATCH);
    }
    if (live_threads && !busy_cpus && !run_queue.first && next_deadline() == NEVER)
        end_run(idle, (struct ending){.outcome = OUTCOME_DEADLOCK});
}

static _Noreturn void run(struct cpu *cpu)
{
    struct thread *idle = &cpu->idle;
    cpu->random = __builtin_ia32_rdtsc();
    rp_input(cpu->order, &cpu->random, sizeof cpu->random);
    if (RP_RECORDING && !rp_replaying() && cpu_count > 1)
        cpu->jitters[0] = cpu->jitters[1] = JITTERS;
    if (cpu->index == 0)
        start_program(idle);
    for (;;) {
        uint32_t live = rp_replaying() ? 0 : await_work(cpu);
        __atomic_store_n(&cpu->napping, false, __ATOMIC_RELAXED);
        uint32_t signals = rp_signal(cpu->order, live);
        if (signals & SIGNAL_STOP)
            rp_park(cpu->order);
        rp_acquire(cpu->order, &cpu->token);
        refresh_tlb(&cpu->paging_version);
        lock_kernel(idle);
        take_idle_step(cpu, signals);
        unlock_kernel(idle);
        rp_release(cpu->order, &cpu->token);
    }
}

const struct scheduler parallel_scheduler = {
    .is_parallel = true,
    .logs_events = true,
    .run = run,
    .step = parallel_step,
    .first_budget = next_budget,
    .make_ready = make_ready,
    .pick = pick,
    .now_ns = monotonic_ns,
    .output = print_output,
    .before_copy = claim_for_copy,
};
