// How a CPU waits for another, and how a replay notices that none can go on.
#include "internal.h"

// The vCPU waited for may be off the host's cores, so spinning is short.
#define SPINS 2000
#define MAX_STEPS_OFF_SCHEDULE 1000000
#define SIGNAL_RARITY 6 // off the schedule, one step in 2 to this power has signals

const int64_t rp_never = 0;
bool rp_off_schedule;
uint32_t rp_off_schedule_signals;

static unsigned turn;         // in a serial replay, the one CPU that may run
static struct rp_cpu *leaver; // the CPU that called rp_leave_schedule, until its next event
static uint32_t leavers_event;
static bool is_turn_idle; // since its CPU waits for the harness
static bool blocked_lock; // guards every CPU's `blocked`

void rp_spin_lock(bool *lock)
{
    while (__atomic_exchange_n(lock, true, __ATOMIC_ACQUIRE))
        __builtin_ia32_pause();
}

void rp_spin_unlock(bool *lock)
{
    __atomic_store_n(lock, false, __ATOMIC_RELEASE);
}

void rp_halt(void)
{
    for (;;)
        __asm__ volatile("cli; hlt");
}

// Asked of another CPU that is changing its wait, the answer is only a hint.
static bool can_go_on(const struct rp_cpu *cpu)
{
    const int64_t *word = rp_peek(cpu->wait_word);
    return __atomic_load_n(word, __ATOMIC_ACQUIRE) >= rp_peek(cpu->wait_value);
}

void rp_await_turn(struct rp_cpu *cpu)
{
    // On single-threaded TCG, `pause` runs the next vCPU.
    while (__atomic_load_n(&turn, __ATOMIC_ACQUIRE) != cpu->index)
        if (rp_rarely(rp_peek(is_turn_idle)))
            rp_port_sleep();
        else
            __builtin_ia32_pause();
}

// In a serial replay the others sleep too, or they would spin on a core that the harness needs.
void rp_await_harness(void)
{
    bool takes_turns = rp_config.mode == RP_MODE_REPLAY;
    __atomic_store_n(&is_turn_idle, takes_turns, __ATOMIC_SEQ_CST);
    rp_port_sleep();
    __atomic_store_n(&is_turn_idle, false, __ATOMIC_SEQ_CST);
    for (unsigned other = 0; takes_turns && other < rp_running; other++)
        if (other != turn)
            rp_port_wake(other);
}

static void drop_schedule(void)
{
    rp_off_schedule = true;
    for (unsigned index = 0; index < rp_running; index++) {
        rp_cpus[index].due = 0;
        rp_cpus[index].wait_word = &rp_never;
        rp_cpus[index].wait_value = 0;
    }
}

void rp_pass_turn(struct rp_cpu *cpu)
{
    unsigned next = cpu->index;
    for (unsigned tried = 0; tried < rp_running; tried++) {
        next = next + 1 < rp_running ? next + 1 : 0;
        if (can_go_on(&rp_cpus[next])) {
            __atomic_store_n(&turn, next, __ATOMIC_RELEASE);
            rp_await_turn(cpu);
            return;
        }
    }
    if (!leaver || rp_off_schedule)
        rp_stall();
    drop_schedule();
}

void rp_leave_schedule(struct rp_cpu *cpu)
{
    leaver = cpu;
    leavers_event = cpu->events;
    rp_wait(cpu, NULL, &rp_never, 1);
}

uint32_t rp_step_off_schedule(struct rp_cpu *cpu)
{
    static uint32_t steps;
    if (++steps > MAX_STEPS_OFF_SCHEDULE)
        rp_stall();
    if (cpu == leaver && cpu->events == leavers_event)
        return 0;
    if (cpu == leaver) {
        // The others have stood still for this event, so their clocks should say so.
        for (unsigned index = 0; index < rp_running; index++)
            rp_merge(&rp_cpus[index].clock, &cpu->clock);
        leaver = NULL;
    }
    // Not at a fixed distance, which could fall on the same CPU's turn each time.
    bool has_signals = !(steps * 0x9e3779b9 >> (32 - SIGNAL_RARITY));
    rp_pass_turn(cpu);
    return has_signals ? rp_off_schedule_signals : 0;
}

static void wake(struct rp_cpu *cpu)
{
    if (__atomic_exchange_n(&cpu->asleep, 0, __ATOMIC_RELAXED))
        rp_port_wake(cpu->index);
}

RP_SLOW void rp_wake_waiters(struct rp_stripe *stripe)
{
    for (uint32_t waiters = rp_peek(stripe->waiters); waiters; waiters &= waiters - 1) {
        struct rp_cpu *waiter = &rp_cpus[__builtin_ctz(waiters)];
        if (rp_peek(waiter->asleep) && can_go_on(waiter))
            wake(waiter);
        // In a recording all wait for the same thing, and the next release serves the next one.
        if (!rp_replaying())
            return;
    }
}

// While every CPU is blocked nothing changes, so the last to block can judge them all.
static void set_blocked(struct rp_cpu *cpu, bool blocked)
{
    rp_spin_lock(&blocked_lock);
    cpu->blocked = blocked;
    bool stalled = blocked;
    for (unsigned index = 0; blocked && index < rp_running; index++) {
        struct rp_cpu *other = &rp_cpus[index];
        if (other->blocked && !can_go_on(other))
            continue;
        stalled = false;
        // After a divergence, an edge may be met on another stripe than the one waited at.
        if (other->blocked)
            wake(other);
    }
    if (stalled)
        rp_stall();
    rp_spin_unlock(&blocked_lock);
}

static void sleep_until_ready(struct rp_cpu *cpu)
{
    if (rp_replaying())
        set_blocked(cpu, true);
    for (;;) {
        // A full barrier: either the waker sees this CPU asleep, or this CPU sees the change.
        __atomic_exchange_n(&cpu->asleep, 1, __ATOMIC_SEQ_CST);
        if (can_go_on(cpu))
            break;
        rp_port_sleep();
    }
    __atomic_store_n(&cpu->asleep, 0, __ATOMIC_RELAXED);
    if (rp_replaying())
        set_blocked(cpu, false);
}

void rp_wait(struct rp_cpu *cpu, struct rp_stripe *stripe, const int64_t *word, int64_t value)
{
    if (__atomic_load_n(word, __ATOMIC_ACQUIRE) >= value)
        return;
    cpu->wait_word = word;
    cpu->wait_value = value;
    if (rp_config.mode == RP_MODE_REPLAY) {
        rp_pass_turn(cpu);
        cpu->wait_word = &rp_never;
        cpu->wait_value = 0;
        return;
    }
    if (stripe)
        __atomic_fetch_or(&stripe->waiters, 1u << cpu->index, __ATOMIC_SEQ_CST);
    unsigned spins = SPINS;
    while (__atomic_load_n(word, __ATOMIC_ACQUIRE) < value && --spins)
        ;
    if (!spins)
        sleep_until_ready(cpu);
    if (stripe)
        __atomic_fetch_and(&stripe->waiters, ~(1u << cpu->index), __ATOMIC_SEQ_CST);
}

RP_SLOW int64_t rp_contend(struct rp_cpu *cpu, struct rp_stripe *stripe)
{
    for (;;) {
        rp_wait(cpu, stripe, &stripe->stamp, 0);
        int64_t stamp = __atomic_exchange_n(&stripe->stamp, RP_HELD, __ATOMIC_ACQUIRE);
        if (stamp != RP_HELD)
            return stamp;
    }
}
