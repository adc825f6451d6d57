// What happens at a safepoint under the parallel scheduler, and how far apart polls are.
#include "kernel.h"

#define LEAST_BUDGET 16
#define MOST_BUDGET 4096
#define JITTER_NS 300000
#define SEEDED_BUDGET 256

// Polls are dense at first, so that a short run interleaves finely, and grow sparse in a long one.
// The budget depends on the run alone, so a replay polls at the same instructions.
void set_budget(struct thread *self)
{
    struct cpu *cpu = self->cpu;
    if (launch.seeded_scheduler) {
        self->block->budget = SEEDED_BUDGET;
    } else if (cpu->polls < MOST_BUDGET) {
        uint32_t most = LEAST_BUDGET + cpu->polls++;
        self->block->budget = most / 2 + next_random(&cpu->random) % (most / 2);
    } else {
        self->block->budget = MOST_BUDGET;
    }
}

void jitter(void)
{
    uint64_t state = __builtin_ia32_rdtsc();
    nap(next_random(&state) % JITTER_NS);
}

// Reads shared state without its stripe. That is safe because the answer is itself recorded.
OUTLINED uint32_t live_signals(struct cpu *cpu, bool at_call)
{
    uint32_t signals = 0;
    uint32_t requests = rp_peek(cpu->requests);
    if (requests & SIGNAL_STOP)
        return SIGNAL_STOP;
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

OUTLINED void obey_signals(struct thread *self, uint32_t signals)
{
    if (signals & SIGNAL_STOP)
        park(self);
    if (signals & SIGNAL_LEND_TOKEN)
        lend_token(self);
    if (!(signals & (SIGNAL_TIMEOUT | SIGNAL_TIMER | SIGNAL_PREEMPT)))
        return;
    lock_kernel(self);
    if (signals & SIGNAL_TIMEOUT)
        time_out(self, CAUSE_NONE);
    if (signals & SIGNAL_TIMER)
        expire_timers(monotonic_ns(self));
    give_way(self, REASON_PREEMPT);
    unlock_kernel(self);
}
