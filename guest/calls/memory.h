// The calls that change the address space. Those that change a mapping run with the other CPUs
// stopped.
#pragma once

#include "calls/descriptors.h"

enum map_flags {
    MAP_SHARED = 0x1,
    MAP_TYPE = 0x3,
    MAP_FIXED = 0x10,
    MAP_ANONYMOUS = 0x20,
    MAP_FIXED_NOREPLACE = 0x100000,
};

int64_t grow_heap(struct call *call);
int64_t map_memory(struct call *call);
int64_t unmap_memory(struct call *call);
int64_t protect_memory(struct call *call);
int64_t synchronise_memory(struct call *call);
int64_t advise_memory(struct call *call);
int64_t remap_memory(struct call *call);
