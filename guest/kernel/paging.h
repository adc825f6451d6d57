// The one address space, and which addresses are the program's.
#pragma once

#include "kernel/regions.h"

#define PERMITS_BASE (1ul << 40)
#define PERMITS_STRIDE (1ul << 34)
#define DIRECTORY_BASE (1ul << 41)

extern uint64_t heap_end; // under the kernel's stripe

void set_up_paging(void);
void widen_tlb(void); // the kernel's, on this CPU
void map_page(uint64_t address, const void *page, bool for_program, bool writable);
void *mapped_page(uint64_t address);
// Moves `address` on to the next page that exists, and returns it. In a region, that may be a
// file's page which the program has not yet touched.
void *next_page(uint64_t *address, uint64_t end);
bool map_on_demand(uint64_t address);
bool program_may_access(uint64_t address, uint64_t size, bool write);
uint64_t heap_limit(void);

// For regions. These need every token, and each CPU calls refresh_tlb when it has its own again.
void *region_page(const struct region *region, uint64_t address); // mapped now, if it was not
void drop_pages(uint64_t start, uint64_t end);
void protect_pages(const struct region *region);
void move_pages(uint64_t from, uint64_t to, uint64_t size);
void refresh_tlb(uint64_t *version_seen); // by this CPU
