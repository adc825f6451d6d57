// The local APIC: starting and waking CPUs, the tick, and the host's time. The run sees none of it.
#include "kernel/apic.h"

#include "kernel/launch.h"
#include "kernel/paging.h"

#define APIC(offset) (*(volatile uint32_t *)(PHYSICAL_BASE + 0xfee00000 + (offset)))
#define END_OF_INTERRUPT APIC(0xb0)
#define SPURIOUS APIC(0xf0)
#define COMMAND APIC(0x300)
#define DESTINATION APIC(0x310)
#define TIMER APIC(0x320)
#define TIMER_START APIC(0x380)
#define TIMER_COUNT APIC(0x390) // QEMU's counts nanoseconds
#define TIMER_DIVIDER APIC(0x3e0)

#define IO_APIC(offset) (*(volatile uint32_t *)(PHYSICAL_BASE + 0xfec00000 + (offset)))
#define WIRE_ROUTE 0x16 // the entry for interrupt line 3, of the second serial port
#define WIRE_INTERRUPTS 0x2f9

#define ALL_OTHERS 0xc0000
#define TICK_NS 4000000
#define TICKS_PER_HEARTBEAT 128
#define TICKS_WITHOUT_SAFEPOINT 1250
#define CALIBRATION_NS 1000000
#define JITTER_NS 300000

extern const char trampoline[], trampoline_end[];

static uint64_t first_cycles, ns_per_cycle_32; // a fixed-point number

static void enable_apic(void)
{
    SPURIOUS = 0x100 | VECTOR_WAKE;
    TIMER_DIVIDER = 0xb;
    TIMER = VECTOR_TIMER;
}

void start_apic(void)
{
    enable_apic();
    TIMER_START = TICK_NS;
}

// A CPU whose ring is full sleeps until the harness answers, which would otherwise be a whole tick.
void wake_on_acknowledgements(void)
{
    IO_APIC(0) = WIRE_ROUTE + 1;
    IO_APIC(0x10) = 0xffu << 24; // to every CPU
    IO_APIC(0) = WIRE_ROUTE;
    IO_APIC(0x10) = VECTOR_WAKE;
    __asm__ volatile("outb %b0, %w1" : : "a"(1), "d"(WIRE_INTERRUPTS)); // when a byte has come
}

void start_other_cpus(void)
{
    memcpy((void *)TRAMPOLINE, trampoline, trampoline_end - trampoline);
    COMMAND = ALL_OTHERS | 0x4500; // INIT
    COMMAND = ALL_OTHERS | 0x4600 | TRAMPOLINE / PAGE_SIZE;
}

// The timer and the cycle counter at one moment: of several tries, the least interrupted.
static __attribute__((noinline)) uint32_t sample_clocks(uint64_t *cycles)
{
    uint64_t shortest = UINT64_MAX;
    uint32_t best = 0;
    for (unsigned tries = 0; tries < 16; tries++) {
        uint64_t before = __builtin_ia32_rdtsc();
        uint32_t count = TIMER_COUNT;
        uint64_t spent = __builtin_ia32_rdtsc() - before;
        if (spent < shortest) {
            shortest = spent;
            best = count;
            *cycles = before + spent / 2;
        }
    }
    return best;
}

// The cycle counter is the one clock that all CPUs share, but its rate is the host's.
void start_clock(void)
{
    enable_apic();
    uint32_t first, last;
    uint64_t last_cycles;
    do {
        TIMER_START = UINT32_MAX;
        first = sample_clocks(&first_cycles);
        do
            last = sample_clocks(&last_cycles);
        while (last && first - last < CALIBRATION_NS);
    } while (!last); // QEMU was suspended until the timer ran out
    ns_per_cycle_32 = ((uint64_t)(first - last) << 32) / (last_cycles - first_cycles);
}

uint64_t host_clock_ns(void)
{
    return (unsigned __int128)(__builtin_ia32_rdtsc() - first_cycles) * ns_per_cycle_32 >> 32;
}

// Only inline assembly can run for long without a safepoint.
static void watch_for_safepoints(struct cpu *cpu, const struct frame *frame)
{
    if (cpu->order->position != cpu->position_at_tick)
        cpu->ticks_without_step = 0;
    cpu->position_at_tick = cpu->order->position;
    if (frame->cs == USER_CODE && ++cpu->ticks_without_step == TICKS_WITHOUT_SAFEPOINT)
        rp_send(RP_MESSAGE_STUCK, cpu->index, frame->rip, NULL, 0);
}

void on_apic_interrupt(struct cpu *cpu, const struct frame *frame)
{
    END_OF_INTERRUPT = 0;
    if (frame->vector != VECTOR_TIMER)
        return;
    TIMER_START = TICK_NS;
    if (!rp_replaying())
        __atomic_fetch_or(&cpu->requests, SIGNAL_TIMER, __ATOMIC_RELAXED);
    if (RP_RECORDING)
        watch_for_safepoints(cpu, frame);
    if (++cpu->ticks % TICKS_PER_HEARTBEAT == 0)
        rp_heartbeat(!rp_replaying() && host_clock_ns() < launch.timeout_ns);
}

void nap(uint64_t most_ns)
{
    if (most_ns < TICK_NS)
        TIMER_START = most_ns + 1;
    halt_until_interrupt();
}

void jitter(void)
{
    uint64_t state = __builtin_ia32_rdtsc();
    nap(next_random(&state) % JITTER_NS);
}

void rp_port_sleep(void)
{
    halt_until_interrupt();
}

void rp_port_wake(unsigned cpu)
{
    DESTINATION = cpu << 24;
    COMMAND = VECTOR_WAKE;
}

uint64_t rp_port_now_ns(void)
{
    return host_clock_ns();
}
