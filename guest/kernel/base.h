// What every part of the kernel uses.
#pragma once

#include "recorder/recorder.h"

#define PAGE_SIZE 4096ul
#define LINE_SIZE 64ul
#define NEVER UINT64_MAX

// Marks a variable that a run on one CPU changes and depends on. rewind.c restores it.
#define RUN_STATE __attribute__((section(".run_state")))
// Likewise for a large one that starts as zeros. Only its pages that change are restored.
#define RUN_TABLE __attribute__((section(".bss.run_tables")))
// Marks one that is only read after the boot, to keep it apart from what is written.
#define SETTLED __attribute__((section(".data.settled")))

// TCG chains jumps only within a page, and looks every return up in a table. So a lock operation
// is one function, in the same page as the entry, with all that is rare kept out of it.
#define HOT __attribute__((section(".text.hot")))
#define OWN_PAGE __attribute__((noinline, aligned(PAGE_SIZE))) // for another such function
#define ONE_WAY __attribute__((preserve_none)) _Noreturn       // ends in the program
#define INLINED __attribute__((always_inline))
#define OUTLINED __attribute__((noinline))

#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define panic(text, value) rp_fail(RP_MESSAGE_PANIC, text, value)

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);

// SplitMix64.
RP_INLINE uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}
