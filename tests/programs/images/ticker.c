/* A Multiboot kernel that knows nothing of ringprint. It spends much of its time entering
 * handlers, for timer interrupts, faults and `int`, where one instruction count has several
 * states. Its command line's last letter chooses how it goes on after its work. */

#include <stdint.h>

enum {
    ROUNDS = 300,
    FAULT = 6,
    TIMER = 32,
    CALL = 48,
    SERIAL = 0x3f8
};

struct frame {
    uint32_t eip, cs, eflags;
};

volatile uint32_t ticks, traps, sum;
volatile uint32_t salt = 7;     /* read in every round */
volatile uint32_t unread = 1;   /* never read */
volatile uint32_t scratch;      /* written in every round, and never read */
volatile uint32_t interval = 1; /* decides how the kernel uses devices */
static uint64_t idt[CALL + 1];

__asm__(".section .multiboot, \"a\"\n"
        ".long 0x1badb002, 0, -0x1badb002\n"
        ".text\n"
        ".globl start\n"
        "start: mov $0x90000, %esp\n"
        "lgdt 2f\n"
        "push %ebx\n"
        "call kernel\n"
        "1: .quad 0, 0xcf9b000000ffff, 0xcf93000000ffff\n"
        "2: .word 23\n"
        ".long 1b\n");

static void out(uint16_t port, uint8_t value)
{
    __asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port) : "memory");
}

static void print(const char *text)
{
    while (*text)
        out(SERIAL, *text++);
}

__attribute__((interrupt)) static void on_timer(struct frame *frame)
{
    sum += frame->eip;
    ticks++;
    __asm__ volatile("outb %0, $0x20" : : "a"((uint8_t)0x20));
}

__attribute__((interrupt)) static void on_fault(struct frame *frame)
{
    *(volatile uint32_t *)&frame->eip += 2;
}

__attribute__((interrupt)) static void on_call(struct frame *frame)
{
    traps += frame->cs;
}

static void set_gate(int vector, void *handler)
{
    uint32_t at = (uint32_t)handler;
    idt[vector] = (uint64_t)((at & 0xffff0000) | 0x8e00) << 32 | 8 << 16 | (at & 0xffff);
}

static void start_timer(void)
{
    set_gate(TIMER, on_timer);
    set_gate(FAULT, on_fault);
    set_gate(CALL, on_call);
    uint64_t table = (uint64_t)(uint32_t)idt << 16 | (sizeof idt - 1);
    __asm__ volatile("lidt %0" : : "m"(table) : "memory");
    out(0x20, 0x11), out(0x21, TIMER), out(0x21, 4), out(0x21, 1), out(0x21, 0xfe);
    out(0x43, 0x34), out(0x40, 20), out(0x40, 0); /* about every 500 instructions */
    __asm__ volatile("sti");
}

__attribute__((noinline)) void mix(void)
{
    sum = sum * 31 + salt;
}

__attribute__((noinline)) void finished(void)
{
    print("all done\n");
}

void kernel(const uint32_t *multiboot)
{
    char mode = 0;
    for (const char *line = (const char *)multiboot[4]; *line; line++)
        mode = *line;
    print("ticker\n");
    start_timer();
    for (uint32_t round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < 20; i++) {
            __asm__ volatile("ud2; int %0" : : "i"(CALL));
            mix();
        }
        scratch = round;
        if (round % 64 == 0)
            __asm__ volatile("hlt");
        if (round % 100 < interval)
            print(".");
    }
    print("\n");
    while (mode == 's') /* spins for ever */
        mix();
    if (mode != 'h') /* halts early */
        finished();
    if (mode == 'r') /* resets */
        out(0xcf9, 6);
    if (mode == 'p') { /* tries to power off */
        __asm__ volatile("outw %0, %1" : : "a"((uint16_t)0x2000), "Nd"((uint16_t)0x604));
    }
    if (mode == 'i') /* idles, with interrupts on and none to come */
        out(0x21, 0xff);
    else
        __asm__ volatile("cli");
    for (;;)
        __asm__ volatile("hlt");
}
