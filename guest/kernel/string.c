// The two functions that the compiler expects. Under TCG, a loop over words beats `rep`.
#include "kernel/base.h"

typedef uint64_t word __attribute__((aligned(1), may_alias));

void *memcpy(void *to, const void *from, size_t size)
{
    size_t done = 0;
    for (; done + 8 <= size; done += 8)
        *(word *)((char *)to + done) = *(const word *)((const char *)from + done);
    for (; done < size; done++)
        ((char *)to)[done] = ((const char *)from)[done];
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    size_t done = 0;
    for (; done + 8 <= size; done += 8)
        *(word *)((char *)to + done) = (uint8_t)byte * 0x0101010101010101ul;
    for (; done < size; done++)
        ((char *)to)[done] = byte;
    return to;
}
