/* A 32-bit Multiboot kernel for two CPUs, with a planted bug for each first letter of its command
 * line's second word. With a capital letter, the bug is mended. Each needs a switch within a few
 * instructions, amid work that takes thousands.
 *
 *   l  an update is lost, and the total that it prints is wrong
 *   p  a device is used while it is being replaced, which it reports as Linux does a panic
 *   r  likewise, but it takes a triple fault
 *   d  two locks are taken in opposite orders, and both CPUs halt
 */

#include <stdbool.h>
#include <stdint.h>

enum { SERIAL = 0x3f8, ACPI_CONTROL = 0x604, POWER_OFF = 0x2000, WORK = 3000 };

#define APIC(offset) (*(volatile uint32_t *)(0xfee00000u + (offset)))

__asm__(".section .multiboot, \"a\"\n"
        ".long 0x1badb002, 0, -0x1badb002\n"
        ".text\n"
        ".code16\n"
        "wake_up: lgdtl %cs:gdt_pointer - wake_up\n" /* is copied to 0x8000 */
        "  mov $1, %eax; mov %eax, %cr0\n"
        "  ljmpl $8, $1f\n"
        "gdt_pointer: .word 23; .long gdt\n"
        "wake_up_end:\n"
        ".code32\n"
        "1: mov $16, %eax; mov %eax, %ds; mov %eax, %ss\n"
        "  mov $1, %eax; lock xadd %eax, others; test %eax, %eax; jnz stop\n"
        "  mov $stacks + 8192, %esp; call second_cpu\n"
        "stop: cli; hlt; jmp stop\n"
        ".globl start\n"
        "start: mov $stacks + 4096, %esp; push %ebx; call first_cpu\n");

extern const char wake_up[], wake_up_end[];
_Noreturn void stop(void);

const uint64_t gdt[] = {0, 0xcf9b000000ffff, 0xcf93000000ffff};
char stacks[8192];
volatile uint32_t others;

static const int old_device = 1, new_device = 2;
static const int *volatile device = &old_device;
static volatile int total, is_ready, has_begun, has_finished, locks[2];
static char bug;
static bool is_mended;

static void print(const char *text)
{
    while (*text)
        __asm__ volatile("outb %0, %1" : : "a"(*text++), "Nd"((uint16_t)SERIAL));
}

static void wait_for(volatile int *flag)
{
    while (!*flag)
        __asm__ volatile("pause");
}

static void work(int rounds)
{
    while (rounds--)
        __asm__ volatile("nop");
}

/* It gives up in the end, as a watchdog would. */
static void lock(int which)
{
    for (int tries = 0; __atomic_exchange_n(&locks[which], 1, __ATOMIC_ACQUIRE); tries++) {
        if (tries == 20000)
            stop();
        __asm__ volatile("pause");
    }
}

static void unlock(int which)
{
    __atomic_store_n(&locks[which], 0, __ATOMIC_RELEASE);
}

static void count(void)
{
    int seen = total;
    work(1); /* or the compiler makes one instruction of it */
    total = seen + 1; // lost
}

static void use_device(void)
{
    if (!device)
        return;
    if (device) // gone
        return;
    if (bug == 'r')
        __asm__ volatile("lidt %0; int3" : : "m"(gdt[0]));
    print("Kernel panic - not syncing: no device\n---[ end Kernel panic ]---\n");
    stop();
}

static void replace_device(void)
{
    device = 0;
    device = &new_device; // replaced
}

static void take_both(int first)
{
    lock(first), lock(!first);
    unlock(!first), unlock(first);
}

static void run(int cpu)
{
    work(WORK * (1 + cpu));
    if (bug == 'd') {
        take_both(is_mended ? 0 : cpu);
        return;
    }
    if (is_mended)
        lock(0);
    if (bug == 'l')
        count();
    else if (cpu)
        replace_device();
    else
        use_device();
    if (is_mended)
        unlock(0);
}

void second_cpu(void)
{
    is_ready = 1;
    wait_for(&has_begun);
    run(1);
    has_finished = 1;
}

__attribute__((noinline)) void begin(void)
{
    print("begun\n");
    has_begun = 1;
}

void first_cpu(const uint32_t *multiboot)
{
    const char *word = (const char *)multiboot[4];
    while (*word++ != ' ')
        ;
    bug = *word | 0x20, is_mended = *word != bug;
    for (int n = 0; n < wake_up_end - wake_up; n++)
        ((volatile char *)0x8000)[n] = wake_up[n];
    APIC(0x300) = 0xc4500, APIC(0x300) = 0xc4608;
    wait_for(&is_ready);
    begin();
    run(0);
    wait_for(&has_finished);
    print(total == 1 ? "total 1\ndone\n" : "total 0 or 2\ndone\n");
    __asm__ volatile("outw %0, %1" : : "a"((uint16_t)POWER_OFF), "Nd"((uint16_t)ACPI_CONTROL));
    stop();
}
