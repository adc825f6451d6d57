// Stores what a hook leaves in rcx and r11, so that the fingerprint depends on it. Needs -O1.
int shared[32];
unsigned long left[2];

int main(void)
{
    for (int i = 0; i < 32; i++) {
        register unsigned long rcx __asm__("rcx"), r11 __asm__("r11");
        *(volatile int *)(shared + 5) = 1;
        __asm__ volatile("" : "=r"(rcx), "=r"(r11));
        unsigned long a = rcx, b = r11;
        left[0] += a, left[1] += b;
    }
}
