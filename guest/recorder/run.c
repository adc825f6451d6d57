// The start and the end of a run.
#include "internal.h"

__attribute__((used, retain)) const uint32_t rp_layout_version = RP_LAYOUT_VERSION;
// Kept whole, since the harness knows a stripped kernel by it.
__attribute__((used, retain)) static const char config_name[] = "opt/ringprint/config";

struct rp_config rp_config __attribute__((aligned(64))); // apart from what is written
struct rp_cpu rp_cpus[RP_MAX_CPUS];
unsigned rp_running;
bool rp_perturbed;

static unsigned begun;
static uint64_t begun_ns;
static int64_t parked;
static struct rp_stripe parking; // never taken: only its waiters are used

void rp_configure(void)
{
    uint16_t key = rp_file_find(config_name);
    if (key)
        rp_file_read(key, 0, &rp_config, sizeof rp_config);
    if (rp_config.version != RP_LAYOUT_VERSION)
        rp_fail(RP_MESSAGE_PANIC, "no configuration of layout version #", RP_LAYOUT_VERSION);
    rp_send(RP_MESSAGE_ALIVE, 0, 0, NULL, 0);
}

void rp_prepare(void *rings, unsigned running)
{
    rp_running = running;
    for (unsigned index = 0; index < rp_config.cpus; index++) {
        struct rp_cpu *cpu = &rp_cpus[index];
        cpu->index = index;
        cpu->wait_word = &rp_never; // with a wait_value of 0: ready to take a turn
        rp_open_ring(cpu, (uint8_t *)rings + (size_t)index * rp_config.ring_size);
        rp_open_schedule(cpu);
    }
}

void rp_begin(struct rp_cpu *cpu)
{
    if (__atomic_add_fetch(&begun, 1, __ATOMIC_SEQ_CST) == rp_running)
        for (unsigned index = 0; index < rp_running; index++)
            rp_port_wake(index);
    while (__atomic_load_n(&begun, __ATOMIC_ACQUIRE) < rp_running)
        rp_port_sleep();
    if (cpu->index == 0)
        begun_ns = rp_port_now_ns();
    if (rp_config.mode == RP_MODE_REPLAY)
        rp_await_turn(cpu);
}

void rp_park(struct rp_cpu *cpu)
{
    rp_close_schedule(cpu);
    // Publishes this CPU's ring and clock to the one that finishes.
    __atomic_add_fetch(&parked, 1, __ATOMIC_SEQ_CST);
    rp_wake_waiters(&parking);
    for (;;)
        rp_wait(cpu, NULL, &rp_never, 1);
}

void rp_await_parked(struct rp_cpu *cpu)
{
    if (!RP_RECORDING)
        return;
    rp_wait(cpu, &parking, &parked, rp_running - 1);
    for (unsigned index = 0; index < rp_config.cpus; index++)
        rp_merge(&cpu->clock, &rp_cpus[index].clock);
}

static _Noreturn void end(bool stalled)
{
    struct rp_end record = {
        .elapsed_ns = rp_port_now_ns() - begun_ns,
        .stalled = stalled,
        .perturbed = rp_perturbed,
    };
    for (unsigned index = 0; RP_RECORDING && index < rp_config.cpus; index++)
        rp_ship(&rp_cpus[index]);
    if (rp_config.guest_hash)
        rp_hash_state(record.state);
    rp_send(RP_MESSAGE_END, 0, 0, &record, sizeof record);
    rp_halt();
}

void rp_finish(struct rp_cpu *cpu)
{
    rp_close_schedule(cpu);
    end(false);
}

void rp_stall(void)
{
    end(true);
}

void rp_heartbeat(bool expect_idle)
{
    static int64_t steps_before;
    int64_t steps = 0;
    for (unsigned index = 0; index < rp_running; index++)
        steps += rp_peek(rp_cpus[index].position);
    if (expect_idle || steps != steps_before)
        rp_send(RP_MESSAGE_ALIVE, 0, 0, NULL, 0);
    steps_before = steps;
}
