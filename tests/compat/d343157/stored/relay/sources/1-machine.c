// The PC: its interrupts, its other CPUs and its clock. This is the whole port of the recorder.
#include "relay.h"

#define RINGS ((void *)(16 << 20))
#define START_PAGE 0x7
#define CODE64 0x18
#define VECTOR 0x30 // for the timer and for wakes alike
#define TICK_NS 2000000

enum apic_register {
    APIC_ENABLE = 0x0f0,
    APIC_SEND = 0x300,
    APIC_SEND_TO = 0x310,
    APIC_TIMER = 0x320,
    APIC_TIMER_PERIOD = 0x380,
    APIC_TIMER_DIVISOR = 0x3e0,
};

static volatile struct {
    uint32_t features, femtoseconds_a_count;
    uint64_t reserved, enabled, unused[27], count;
} *const hpet = (void *)0xfed00000;

struct multiboot_info {
    uint32_t flags, unused[3], command_line;
} *multiboot_info; // from boot.S

extern const char other_cpu[], other_cpu_end[], on_interrupt[], on_fault[], on_fault_with_code[];

static uint64_t gates[VECTOR + 1][2];

static void set_apic(enum apic_register offset, uint32_t value)
{
    *(volatile uint32_t *)(0xfee00000ul + offset) = value;
}

// --- The four functions of port.h

void rp_port_sleep(void)
{
    // `sti` takes effect one instruction late, so a wake that is already pending ends the `hlt`.
    __asm__ volatile("sti; hlt; cli" : : : "memory");
}

void rp_port_wake(unsigned cpu)
{
    set_apic(APIC_SEND_TO, cpu << 24);
    set_apic(APIC_SEND, VECTOR);
}

uint64_t rp_port_physical(const void *pointer)
{
    return (uintptr_t)pointer;
}

uint64_t rp_port_now_ns(void)
{
    return hpet->count * (hpet->femtoseconds_a_count / 1000000);
}

// --- Starting

_Noreturn void report_fault(uint64_t pc)
{
    rp_fail(RP_MESSAGE_PANIC, "a fault at #", pc);
}

static void fill_gates(void)
{
    const uint64_t with_code = 1 << 8 | 0x1f << 10 | 1 << 17, present_interrupt_gate = 0x8e;
    for (unsigned vector = 0; vector <= VECTOR; vector++) {
        const char *fault = with_code >> vector & 1 ? on_fault_with_code : on_fault;
        uint64_t to = (uintptr_t)(vector == VECTOR ? on_interrupt : fault);
        gates[vector][0] =
            to >> 16 << 48 | present_interrupt_gate << 40 | CODE64 << 16 | (to & 0xffff);
    }
}

// The BIOS leaves its timer running. Masking that at the APIC would not withdraw a pending tick.
static void mask_legacy_interrupts(void)
{
    __asm__ volatile("outb %0, $0x21" : : "a"((uint8_t)0xff));
}

static void take_interrupts(void)
{
    const struct __attribute__((packed)) {
        uint16_t limit;
        void *base;
    } table = {sizeof gates - 1, gates};
    __asm__ volatile("lidt %0" : : "m"(table) : "memory");
    set_apic(APIC_ENABLE, 1 << 8 | VECTOR);
    set_apic(APIC_TIMER_DIVISOR, 0xb);      // by 1, which in QEMU counts nanoseconds
    set_apic(APIC_TIMER, 1 << 17 | VECTOR); // periodic
    set_apic(APIC_TIMER_PERIOD, TICK_NS);
}

static void start_other_cpus(void)
{
    const uint32_t to_all_others = 3 << 18 | 1 << 14, reset = 5 << 8, start = 6 << 8;
    __builtin_memcpy((void *)(START_PAGE << 12), other_cpu, other_cpu_end - other_cpu);
    __atomic_thread_fence(__ATOMIC_RELEASE); // they see all that was set up
    set_apic(APIC_SEND, to_all_others | reset);
    set_apic(APIC_SEND, to_all_others | start | START_PAGE);
}

uint64_t setting(const char *key, uint64_t otherwise)
{
    const char *line = (const char *)(uintptr_t)multiboot_info->command_line;
    // The first word is the kernel's path on the host, which a replay does not repeat.
    for (; *line; line++) {
        const char *wanted = key, *at = line + 1;
        while (*line == ' ' && *wanted && *wanted == *at)
            wanted++, at++;
        if (*wanted)
            continue;
        uint64_t number = 0;
        for (; *at >= '0' && *at <= '9'; at++)
            number = number * 10 + (*at - '0');
        return number;
    }
    return otherwise;
}

_Noreturn void start_cpu(unsigned index)
{
    if (index == 0)
        fill_gates();
    take_interrupts();
    if (index == 0) {
        mask_legacy_interrupts();
        hpet->enabled = 1;
        rp_configure();
        set_up();
        rp_prepare(RINGS, rp_config.cpus);
        start_other_cpus();
    }
    rp_begin(&rp_cpus[index]);
    run_tasks(&rp_cpus[index]);
}
