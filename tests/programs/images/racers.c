/* A 64-bit Multiboot kernel whose CPUs race to count, amid interrupts, page faults, stale TLB
 * entries and system calls. It makes a launcher's calls too. If its input begins with 'i', the CPUs
 * digest instructions instead. */

#include "../../../guest/launcher/host_calls.h"
#include "../linux/instructions.c"

enum { ROUNDS = 2000, DIGEST_ROUNDS = 100, PAGE_FAULT = 14, TIMER = 32, SERIAL = 0x3f8 };

#define TABLE _Alignas(4096) u64
#define APIC(offset) (*(volatile uint32_t *)(0xfee00000ul + (offset)))

volatile TABLE small_pages[512];
TABLE low_pages[512] = {0x83, (u64)small_pages + 3}, high_pages[512] = {[503] = 0xfee00083};
TABLE gigabytes[512] = {(u64)low_pages + 3, [3] = (u64)high_pages + 3};
TABLE top_table[512] = {(u64)gigabytes + 3};
TABLE stacks[16][512];

volatile u64 counter, interrupted, faults;
volatile uint32_t started, released, finished;
static u64 idt[TIMER + 1][2], digests[16][GROUPS];
static char input[64];

extern char wake_up[], wake_up_end[], on_timer[], on_page_fault[], on_syscall[];
void touch_and_call(void);

static void out(uint16_t port, uint8_t value)
{
    __asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port));
}

static void print(const char *text)
{
    while (*text)
        out(SERIAL, *text++);
}

static void write_msr(uint32_t number, u64 value)
{
    __asm__ volatile("wrmsr" : : "c"(number), "a"(value), "d"(value >> 32));
}

static void wait_for(volatile uint32_t *count, uint32_t wanted)
{
    while (*count != wanted)
        __asm__ volatile("pause");
}

static void set_gate(int vector, void *handler)
{
    idt[vector][0] = (((u64)handler & 0xffff0000) | 0x8e00) << 32 | 8 << 16 | (uint16_t)(u64)handler;
}

static uint32_t start_others(void)
{
    uint8_t others;
    out(0x70, 0x5f);
    __asm__ volatile("inb $0x71, %0" : "=a"(others));
    out(0x21, 0xff), out(0xa1, 0xff);
    set_gate(TIMER, on_timer);
    set_gate(PAGE_FAULT, on_page_fault);
    for (int n = 0; n < wake_up_end - wake_up; n++)
        ((volatile char *)0x8000)[n] = wake_up[n];
    APIC(0x300) = 0xc4500, APIC(0x300) = 0xc4608;
    wait_for(&started, others + 1);
    return others + 1;
}

static void take_interrupts(int cpu)
{
    u64 table = (u64)idt << 16 | (sizeof idt - 1), pointer[2] = {table, 0};
    __asm__ volatile("lidt %0" : : "m"(pointer) : "memory");
    write_msr(0xc0000081, 8ul << 32), write_msr(0xc0000082, (u64)on_syscall);
    APIC(0xf0) = 0x1ff, APIC(0x3e0) = 0xb, APIC(0x320) = 0x20000 | TIMER;
    APIC(0x380) = 20011 + 1009 * cpu;
    __asm__ volatile("sti");
}

static void race(int cpu)
{
    for (u64 round = 0; round < ROUNDS; round++) {
        u64 seen = counter; /* the race */
        if (round % 8 == 0) {
            small_pages[0] = small_pages[1] = 0;
            __asm__ volatile("invlpg 0x200000; invlpg 0x201000" : : : "memory");
        }
        touch_and_call();
        counter = seen + 1;
        if (round % 100 == 0)
            __asm__ volatile("syscall" : : "a"(round), "D"((u64)cpu), "d"(-1l) : "rcx", "r11");
        if (round % 500 == 0)
            __asm__ volatile("hlt");
    }
}

void kernel(int cpu)
{
    uint32_t cpus = cpu ? 0 : start_others();
    take_interrupts(cpu);
    if (!cpu) {
        print("booted\n");
        host_call(HOST_CALL_READY, 0, 0, 0);
        u64 size = host_call(HOST_CALL_INPUT, 0, input, sizeof input);
        host_call(HOST_CALL_OUTPUT, HOST_CHANNEL_STDERR, input, size);
        released = 1;
    }
    wait_for(&released, 1);
    if (input[0] == 'i')
        digest_instructions(DIGEST_ROUNDS, digests[cpu]);
    else
        race(cpu);
    __atomic_add_fetch(&finished, 1, __ATOMIC_SEQ_CST);
    if (!cpu) {
        wait_for(&finished, cpus);
        print("done\n");
        u64 failures[] = {
            host_call(99, 0, 0, 0),
            host_call(HOST_CALL_OUTPUT, 99, input, 1),
            host_call(HOST_CALL_OUTPUT, HOST_CHANNEL_STDOUT, (void *)(1ul << 40), -1),
        };
        host_call(HOST_CALL_OUTPUT, HOST_CHANNEL_ENDING, failures, sizeof failures);
        if (input[0] == 'i')
            host_call(HOST_CALL_OUTPUT, HOST_CHANNEL_STDOUT, digests, cpus * sizeof *digests);
        else
            host_call(HOST_CALL_OUTPUT, HOST_CHANNEL_STDOUT, (void *)&counter, sizeof counter);
        host_call(HOST_CALL_END, 0, 0, 0);
    }
    for (;;)
        __asm__ volatile("cli; hlt");
}
