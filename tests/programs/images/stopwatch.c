// A Multiboot kernel that times the same long loop several times, by the time-stamp counter.
__attribute__((section(".multiboot"), used)) const unsigned header[] = {0x1badb002, 0, -0x1badb002};

char stack[1000];

static void put(char letter)
{
    __asm__ volatile("outb %0, %1" : : "a"(letter), "d"((short)0x3f8));
}

void kernel(void)
{
    unsigned long long before = __builtin_ia32_rdtsc();
    for (int lap = 0; lap < 8; lap++) {
        for (unsigned turn = 0; turn < 1000000; turn++)
            __asm__ volatile("nop; nop");
        unsigned long long now = __builtin_ia32_rdtsc();
        for (int shift = 60; shift >= 0; shift -= 4)
            put("0123456789abcdef"[(now - before) >> shift & 15]);
        put('\n');
        before = now;
    }
    put('!');
    __asm__ volatile("cli; hlt");
}

__asm__(".global start; start: mov $stack + 1000, %esp; call kernel");
