// Copies and fills, as ordinary loads and stores that get hooks like any others.
#include <string.h>

#include "runtime.h"

typedef uint64_t __attribute__((vector_size(16), aligned(1), may_alias)) bytes16;
typedef uint64_t __attribute__((aligned(1), may_alias)) bytes8;
typedef uint32_t __attribute__((aligned(1), may_alias)) bytes4;

#define COPY(type, offset) (*(type *)((char *)to + (offset)) = *(type *)((char *)from + (offset)))

// The check of the heap lets libc read a word that lies partly past a block, as strlen has to.
static inline void show_last_byte(const void *from, size_t size)
{
    if (THREAD_BLOCK->checks_heap)
        (void)((const volatile char *)from)[size - 1];
}

void *__rp_memcpy(void *to, const void *from, size_t size)
{
    size_t done = 0;
    for (; size - done >= 16; done += 16)
        COPY(bytes16, done);
    if (size & 12) {
        if (size & 8)
            COPY(bytes8, done), done += 8;
        if (size & 4)
            COPY(bytes4, done), done += 4;
        if (done == size)
            show_last_byte(from, size);
    }
    for (; done < size; done++)
        COPY(char, done);
    return to;
}

void *__rp_memmove(void *to, const void *from, size_t size)
{
    if ((uintptr_t)to - (uintptr_t)from >= size)
        return __rp_memcpy(to, from, size);
    show_last_byte(from, size);
    for (; size >= 8; size -= 8)
        COPY(bytes8, size - 8);
    for (; size; size--)
        COPY(char, size - 1);
    return to;
}

// The hooks pass the byte without widening it, so only the low bits of `byte` mean anything.
void *__rp_memset(void *to, int byte, size_t size)
{
    uint64_t word = (unsigned char)byte * 0x0101010101010101ul;
    char *next = to;
    for (; size >= 16; size -= 16, next += 16)
        *(bytes16 *)next = (bytes16){word, word};
    if (size & 8)
        *(bytes8 *)next = word, next += 8;
    if (size & 4)
        *(bytes4 *)next = word, next += 4;
    for (size &= 3; size; size--)
        *next++ = word;
    return to;
}

ALIAS(memcpy, __rp_memcpy);
ALIAS(memmove, __rp_memmove);
ALIAS(memset, __rp_memset);
