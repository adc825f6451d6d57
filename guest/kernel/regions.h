// The table of what the program has mapped.
//
// A CPU may read it whenever it holds its own token, and change it only while it holds them all.
// So every access to mapped memory, with a hook or without, is ordered against every change.
#pragma once

#include "kernel/pages.h"

#define MAX_REGIONS 16384
#define PROT_READ 1
#define PROT_WRITE 2

struct region {
    uint64_t start, end;
    uint32_t protection;
    bool is_of_file, is_shared, was_writable;
    bool is_read_only;   // so that it can never be made writable
    struct store *store; // if it shares a file's pages
    uint64_t offset;     // of `start` in that file
};

extern struct region *regions; // by address
extern unsigned region_count;

struct region *region_from(uint64_t address); // the first that ends after it, or the table's end
struct region *region_at(uint64_t address);   // or null
bool regions_cover(uint64_t start, uint64_t end, uint32_t protection);
uint64_t lowest_gap(uint64_t size, uint64_t from); // or 0 if there is none

// The caller sees to it that the table has room.
void insert_region(struct region region);
void remove_region(struct region *region);
void split_region_at(uint64_t address);
void join_regions(void);
