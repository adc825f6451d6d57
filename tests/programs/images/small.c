// A Multiboot kernel so small that QEMU loads it through memory of its own that it has used before.
__attribute__((section(".multiboot"), used)) const unsigned header[] = {0x1badb002, 0, -0x1badb002};

char stack[1000];
volatile unsigned sum, table[100] = {1, 2, 3};

static void print(const char *text)
{
    while (*text)
        __asm__ volatile("outb %0, %1" : : "a"(*text++), "d"((short)0x3f8));
}

__attribute__((noinline)) void finished(void)
{
    __asm__ volatile("cli; hlt");
}

void kernel(const unsigned *info)
{
    const unsigned *module = (const unsigned *)info[6];
    print((const char *)info[4]);
    print(info[5] ? (const char *)module[0] : "");
    for (unsigned i = 0; i < 1000; i++)
        sum += table[i % 100];
    print("\nready\n");
    finished();
}

__asm__(".global start; start: mov $stack + 1000, %esp; push %ebx; call kernel");
