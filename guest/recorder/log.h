// Whole events in one call each, with the perturbations planted. A kernel that wants its own hot
// path builds them from rp_event instead, with the numbers here.
#pragma once

#include "recorder.h"

// The harness shows these by name, and any other number from the first "own" one as it is.
enum rp_call {
    RP_CALL_WRITE = 3, // (channel, buffer, size)
    RP_CALL_READ = 4,  // (channel, buffer, size)
    RP_CALL_CLOCK = 8,
    RP_CALL_ENTROPY = 9,
    RP_CALL_SPAWN = 10,
    RP_CALL_SLEEP = 11,
    RP_CALL_YIELD = 12,
    RP_CALL_OUTCOME = 17, // only through rp_log_outcome
    RP_CALL_OWN = 0x100,
};

enum rp_operation {
    RP_OPERATION_LOCK = 0x42,
    RP_OPERATION_READ_LOCK = 0x43,
    RP_OPERATION_UNLOCK = 0x44,
    RP_OPERATION_WAIT = 0x45,
    RP_OPERATION_SIGNAL = 0x46,
    RP_OPERATION_OWN = 0x100,
};

enum rp_reason {
    RP_REASON_DISPATCH,
    RP_REASON_PREEMPT,
    RP_REASON_YIELD,
    RP_REASON_BLOCK,
    RP_REASON_SLEEP,
    RP_REASON_EXIT,
};

enum rp_outcome {
    RP_OUTCOME_EXIT,
    RP_OUTCOME_ASSERT,
    RP_OUTCOME_FAULT,
    RP_OUTCOME_DEADLOCK,
    RP_OUTCOME_TIMEOUT,
};

enum rp_channel {
    RP_CHANNEL_STDOUT = 1,
    RP_CHANNEL_STDERR = 2,
};

// Who brings an event about. It is hashed, so leave zero whatever a replay would not repeat.
struct rp_actor {
    uint32_t thread;
    uint64_t checksum;                   // of what it has read: see rp_observe
    struct rp_registers_entry registers; // `pc` gives the event its source line
};

// Makes the actor's later events depend on `value`.
RP_INLINE void rp_observe(struct rp_actor *actor, uint64_t value)
{
    uint64_t mixed = actor->checksum ^ value;
    actor->checksum = (mixed << 29 | mixed >> 35) * 0x9e3779b97f4a7c15 + 1;
}

struct rp_call_made {
    uint32_t number;
    uint64_t arguments[3];
    int64_t result;
    uint16_t channel; // of the bytes that it moved, if any
    void *bytes;
    size_t size;
};

// In each, the caller holds the stripe that guards `clock`.

// Returns the result to hand to the caller. A perturbation may change it, or the first byte.
int64_t rp_log_call(struct rp_cpu *cpu, union rp_clock *clock, struct rp_actor *actor,
                    struct rp_call_made call);
// `last_cpu` is, for an acquisition, the CPU of the one before. Otherwise it is RP_NONE.
void rp_log_lock(struct rp_cpu *cpu, union rp_clock *clock, struct rp_actor *actor,
                 enum rp_operation operation, const void *lock, uint32_t last_cpu);
// RP_NONE stands for an idle CPU.
void rp_log_switch(struct rp_cpu *cpu, union rp_clock *clock, struct rp_actor *actor,
                   uint32_t previous, uint32_t next, enum rp_reason reason);
// The last event, between rp_await_parked and rp_finish. It takes in a digest of `state`.
void rp_log_outcome(struct rp_cpu *cpu, struct rp_actor *actor, enum rp_outcome outcome,
                    int64_t status, const void *state, size_t size);
