// A Multiboot kernel that prints its module and then spins, as Linux does after a panic.
__attribute__((section(".multiboot"), used)) const unsigned header[] = {0x1badb002, 0, -0x1badb002};

char stack[1000];

static void print(const char *text)
{
    while (*text)
        __asm__ volatile("outb %0, %1" : : "a"(*text++), "d"((short)0x3f8));
}

void kernel(const unsigned *info)
{
    print(*(const char **)info[6]);
    for (unsigned i = 1; i; i++)
        __asm__ volatile(".rept 20; nop; .endr");
    print("\nstill running\n");
    __asm__ volatile("cli; hlt");
}

__asm__(".global start; start: mov $stack + 1000, %esp; push %ebx; call kernel");
