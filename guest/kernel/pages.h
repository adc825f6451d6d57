// Physical memory. Which page something gets is invisible to the run.
#pragma once

#include "kernel/base.h"

#define PHYSICAL_BASE 0xffff800000000000ul
#define MOST_IN_CELL 288
#define MAX_STORE_SIZE (1ul << 30)

void *allocate(size_t size); // zeroed whole pages, contiguous, never freed

// These come zeroed. A rewind takes back those taken since its mark, and restores the others.
void *take_page(void);
void give_page(void *page);
void *taken_page(size_t index); // of those that this run has ever had, or null past the last
void *take_cell(void);          // cells need the kernel's stripe
void give_cell(void *cell);

// The bytes of a file or a pipe. A page that is absent reads as zeros.
struct store {
    uint8_t ***tables;
    uint32_t mappings; // regions that share it. With any, its pages are the program's memory
};

uint8_t *stored_page(struct store *store, uint64_t offset, bool create);
void clear_store(struct store *store, uint64_t from);
