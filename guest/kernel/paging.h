// The one address space, the kernel's allocations, and which addresses are the program's.
#pragma once

#include "kernel/base.h"

#define PERMITS_BASE (1ul << 40)
#define PERMITS_STRIDE (1ul << 32)
#define DIRECTORY_BASE (1ul << 41)
#define PHYSICAL_BASE 0xffff800000000000ul

extern uint64_t heap_end; // under the kernel's stripe

void set_up_paging(void);
void *allocate(size_t size); // zeroed whole pages, contiguous, never freed
void map_page(uint64_t address, const void *page, bool for_program, bool writable);
void *mapped_page(uint64_t address);
bool map_on_demand(uint64_t address);
bool program_may_access(uint64_t address, uint64_t size, bool write);
uint64_t heap_limit(void);

struct program_page {
    uint64_t address;
    const uint64_t *entry; // in the page table
};

// The pages that the program can write, once track_program_pages has been called before its start.
extern struct program_page *program_pages;
extern size_t program_page_count;
void track_program_pages(void);

RP_INLINE bool is_dirty(const struct program_page *page)
{
    return *page->entry & 0x40;
}
