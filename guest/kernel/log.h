// The events of threads. Each function needs the stripe of its clock, by default the kernel's.
#pragma once

#include "kernel/scheduler.h"

// In a trial run, how many events each CPU would have had so far.
extern uint32_t unlogged_events[RP_MAX_CPUS];

RP_INLINE bool is_logging(void)
{
    return RP_RECORDING && scheduler.logs_events;
}

RP_INLINE bool is_only_counted(const struct rp_cpu *log)
{
    if (RP_RECORDING && !is_logging())
        unlogged_events[log->index]++;
    return !is_logging();
}

void log_syscall(struct rp_cpu *log, struct thread *thread, struct rp_syscall_entry entry);
void log_text(struct thread *thread, const char *text, size_t size); // adds to the last syscall
void log_detail(struct thread *thread, enum rp_detail detail, const uint64_t words[3],
                uint64_t more);
void log_sync(struct thread *thread, union rp_clock *clock, enum rp_sync operation,
              uint64_t address, int result, uint32_t other);
void log_switch(struct rp_cpu *log, struct thread *previous, struct thread *next,
                enum reason reason);
