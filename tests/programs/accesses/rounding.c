// Looks like a spin for a while, and has to keep its x87 rounding mode and flags meanwhile.
#include <assert.h>

static volatile long double third = 1;
static volatile int never;

int main(void)
{
    unsigned short control = 0xb7f;
    __asm__ volatile("fldcw %0" : : "m"(control));
    third /= 3;
    for (int tries = 0; tries < 5000 && !never; tries++)
        ;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    assert(control == 0xb7f);
}
