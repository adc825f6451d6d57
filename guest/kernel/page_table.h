// The processor's page tables.
#pragma once

#include "kernel/pages.h"

#define PRESENT 0x01ul
#define WRITABLE 0x02ul
#define FOR_PROGRAM 0x04ul
#define LARGE 0x80ul
#define NO_EXECUTE (1ul << 63)
#define ADDRESS_BITS 0x000ffffffffff000ul

// The processor ignores these bits.
#define IS_OWN 0x200ul     // a region's page that is no file's
#define IS_COVERED 0x400ul // it may be written, once undo.c has saved it

extern uint64_t page_map[512];

RP_INLINE void *target_of(uint64_t entry)
{
    return (void *)(PHYSICAL_BASE + (entry & ADDRESS_BITS));
}

RP_INLINE void flush_tlb(void)
{
    __asm__ volatile("mov %0, %%cr3" : : "r"(page_map) : "memory");
}
