// What the race detector needs of its surroundings.
//
// This folder is compiled twice. In the kernel it checks the schedules of a search. In the harness
// it reads the trace of a replay, and harness/ringprint/races/reader.c provides what follows.
#pragma once

#if __STDC_HOSTED__

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PAGE_SIZE 4096ul
#define RUN_STATE
#define RUN_TABLE
#define OUTLINED __attribute__((noinline))
#define RP_INLINE static inline __attribute__((always_inline))
#define rp_rarely(condition) __builtin_expect(!!(condition), 0)
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

#define CACHE_BITS 12
#define NODE_BITS 6

void *take_page(void); // zeroed
_Noreturn void pass_limit(const char *text);

#else

#include "kernel/pages.h"

// Each schedule has to clear the caches, and the nodes of maps, anew.
#define CACHE_BITS 4
#define NODE_BITS 5

RP_INLINE _Noreturn void pass_limit(const char *text)
{
    rp_fail(RP_MESSAGE_LIMIT, text, 0);
}

#endif

RP_INLINE unsigned cache_index(uint64_t key)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS);
}
