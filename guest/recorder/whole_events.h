// The one place where an event is put together from its entries, for log.c and for ringprint's own
// kernel. It is all inline, since a lock's event is on that kernel's hot path.
#pragma once

#include "recorder.h"

#define RP_SAVED_REGISTERS 6

// The state of whoever brings an event about. Each word is read only as it is logged: given the
// values, the compiler would load them all and then run out of registers.
struct rp_thread_state {
    const uint64_t *checksum;
    const uint64_t *pc, *sp;
    const uint64_t *saved; // rbx, rbp and r12 to r15
};

RP_INLINE uint32_t rp_write_event(struct rp_cpu *cpu, enum rp_lane kind, union rp_clock *clock,
                                  struct rp_thread_state state)
{
    uint32_t event = rp_event(cpu, kind, clock, *state.checksum);
    volatile uint64_t *entry =
        rp_append_reserved(cpu, RP_LANE_REGISTERS, sizeof(struct rp_registers_entry));
    const volatile uint64_t *saved = state.saved;
    entry[0] = *state.pc;
    entry[1] = *state.sp;
    for (unsigned word = 0; word < RP_SAVED_REGISTERS; word++)
        entry[2 + word] = saved[word];
    return event;
}

// Each of these fills in the entry's `event`. The caller holds the stripe that guards `clock`.

RP_INLINE void rp_write_call(struct rp_cpu *cpu, union rp_clock *clock,
                             struct rp_thread_state state, struct rp_syscall_entry entry)
{
    entry.event = rp_write_event(cpu, RP_LANE_SYSCALL, clock, state);
    *(struct rp_syscall_entry *)rp_append(cpu, RP_LANE_SYSCALL, sizeof entry) = entry;
}

RP_INLINE void rp_write_lock(struct rp_cpu *cpu, union rp_clock *clock,
                             struct rp_thread_state state, struct rp_lock_entry entry)
{
    entry.event = rp_write_event(cpu, RP_LANE_LOCK, clock, state);
    *(struct rp_lock_entry *)rp_append_reserved(cpu, RP_LANE_LOCK, sizeof entry) = entry;
}

RP_INLINE void rp_write_switch(struct rp_cpu *cpu, union rp_clock *clock,
                               struct rp_thread_state state, struct rp_context_entry entry)
{
    entry.event = rp_write_event(cpu, RP_LANE_CONTEXT, clock, state);
    *(struct rp_context_entry *)rp_append_reserved(cpu, RP_LANE_CONTEXT, sizeof entry) = entry;
}
