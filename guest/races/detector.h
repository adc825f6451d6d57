// The race detector: it takes what threads do, in the order in which they do it, and calls on_race
// (shadow.h) for two accesses that nothing orders. An `origin` is passed on with its access.
#pragma once

#include "kernel/uapi.h"
#include "races/clocks.h"
#include "races/entries.h"

// Set before the first entry.
extern struct detector {
    // Constants and libc's variables lie below the program's data, and between that and its bss.
    uint64_t data_start, data_end, bss_start;
} detector;

RP_INLINE bool is_libc_data(uint64_t address)
{
    return (address < detector.data_start) |
           (address - detector.data_end < detector.bss_start - detector.data_end);
}

// Whether a call is the program's own use of a lock, condition, semaphore or barrier.
RP_INLINE bool is_use(const struct trace_entry *call)
{
    return call->operation >= RP_SYNC_INIT && call->operation <= RP_SYNC_BARRIER &&
           !(call->bits & RP_INTERNAL);
}

// The hook of a compare-and-swap that fails is that of a load.
void detect_access(struct strand *strand, uint64_t address, uint32_t hook, unsigned place,
                   uint64_t origin);
// Takes TRACE_THREAD, TRACE_CALL, TRACE_RETURN, TRACE_ALLOCATE and TRACE_FREE.
void detect(struct strand *strand, const struct trace_entry *entry, uint64_t origin);
