// A Multiboot kernel that keeps looking at its buffer while the disk fills it by DMA. It goes on
// until it has found enough reads under way, and prints a line for each of those: when it saw the
// read complete, the buffer's first word before and after, and a checksum of all looks so far.
// A command line that ends in `s` makes the reads small and few.
#include <stdbool.h>
#include <stdint.h>

enum {
    SERIAL = 0x3f8,
    IDE = 0x1f0,
    WORDS_PER_SECTOR = 128,
    MAX_SECTORS = 128
};

static volatile uint32_t buffer[MAX_SECTORS * WORDS_PER_SECTOR] __attribute__((aligned(65536)));
static uint32_t checksum;

__asm__(".section .multiboot, \"a\"\n"
        ".long 0x1badb002, 0, -0x1badb002\n"
        ".text\n"
        ".globl start\n"
        "start: mov $0x90000, %esp\n"
        "push %ebx\n"
        "call kernel\n");

static void out(uint16_t port, uint8_t value)
{
    __asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port) : "memory");
}

static void out32(uint16_t port, uint32_t value)
{
    __asm__ volatile("outl %0, %1" : : "a"(value), "Nd"(port) : "memory");
}

static uint8_t in(uint16_t port)
{
    uint8_t value;
    __asm__ volatile("inb %1, %0" : "=a"(value) : "Nd"(port) : "memory");
    return value;
}

static uint32_t in32(uint16_t port)
{
    uint32_t value;
    __asm__ volatile("inl %1, %0" : "=a"(value) : "Nd"(port) : "memory");
    return value;
}

static void print_hex(uint32_t number, char end)
{
    for (int shift = 28; shift >= 0; shift -= 4)
        out(SERIAL, "0123456789abcdef"[number >> shift & 15]);
    out(SERIAL, end);
}

// Lets the IDE controller do DMA, and returns the first of its ports for that.
static uint16_t bus_master(void)
{
    out32(0xcf8, 0x80000904), out32(0xcfc, 5);
    out32(0xcf8, 0x80000920);
    return in32(0xcfc) & ~3;
}

// Under ringprint the counter advances by 32 for each instruction.
static uint32_t instructions(void)
{
    return __builtin_ia32_rdtsc() / 32;
}

// From the third sector on, where the disk holds noise.
static void begin_read(uint16_t master, uint8_t sectors)
{
    static volatile uint32_t region[2];
    region[0] = (uint32_t)buffer, region[1] = 1u << 31 | (uint16_t)(512 * sectors);
    out(master, 0), out32(master + 4, (uint32_t)region);
    out(IDE + 6, 0xe0), out(IDE + 2, sectors), out(IDE + 3, 2), out(IDE + 4, 0), out(IDE + 5, 0);
    out(IDE + 7, 0xc8), out(master, 9);
}

// Whether the read was still under way at the first look.
static bool watch_read(uint16_t master, uint32_t origin)
{
    uint32_t looks = 0, before = 0;
    for (;; looks++) {
        uint32_t word = buffer[0]; // first, so that it is older than the status
        checksum = checksum * 31 + word + 1;
        if (!(in(master + 2) & 1))
            break;
        before |= word;
    }
    if (!looks)
        return false;
    print_hex(instructions() - origin, ' ');
    print_hex(before, ' '), print_hex(buffer[0], ' '), print_hex(checksum, '\n');
    return true;
}

__attribute__((noinline)) void finished(void)
{
    __asm__ volatile("cli; hlt");
}

void kernel(const uint32_t *multiboot)
{
    uint32_t origin = instructions();
    bool is_small = false;
    for (const char *line = (const char *)multiboot[4]; *line; line++)
        is_small = *line == 's';
    // QEMU completes a read only when a timer stops the CPU, which it does with interrupts off too.
    uint16_t period = is_small ? 3 : 2000;
    out(0x43, 0x34), out(0x40, period), out(0x40, period >> 8);
    uint16_t master = bus_master();
    for (int left = is_small ? 12 : 32; left > 0; left -= watch_read(master, origin)) {
        buffer[0] = 0;
        begin_read(master, is_small ? 1 : MAX_SECTORS);
    }
    finished();
}
