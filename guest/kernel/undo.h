// Puts pages back as they were at a mark, on a boot with one CPU.
//
// That covers the program's memory, the pages and cells of pages.h, and run tables. A mark protects
// them from writing, and the first write to each page saves a copy. So a mark takes no memory, and
// going back to it costs only as much as there are pages that have been written since.
#pragma once

#include "kernel/base.h"

void *allocate_run_table(size_t size); // as allocate does, but it is put back like a RUN_TABLE

void mark_pages(void); // at most twice in a boot
void restore_pages(void);

// For paging.c.
uint64_t write_right(void); // what makes an entry of a page table writable, and its page covered
void preserve_entry(const uint64_t *entry); // which is about to change, and is to be put back too
bool allow_write(uint64_t address, bool by_program); // after a fault. False if no mark caused it
