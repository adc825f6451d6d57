// Whole events, for a kernel that has no reason to build them itself.
#include "log.h"

#include "perturbations.h"
#include "whole_events.h"

#define REGISTER_WORDS (2 + RP_SAVED_REGISTERS)

// The actor's state for its next event, with its registers in `words`. They are only a copy, so a
// lasting flip of a register is for the kernel to plant.
static struct rp_thread_state state_of(const struct rp_cpu *cpu, struct rp_actor *actor,
                                       uint64_t words[REGISTER_WORDS])
{
    static uint8_t spare;
    const struct rp_perturbation *flip = &rp_config.perturbation;
    if (rp_perturbing(cpu, RP_PERTURB_MEMORY)) {
        uint8_t value = rp_flip_memory(flip->address ? (uint8_t *)flip->address : &spare);
        if (!flip->lasting)
            rp_observe(actor, value);
    }
    __builtin_memcpy(words, &actor->registers, sizeof actor->registers);
    if (!flip->lasting && rp_strikes(cpu, RP_PERTURB_REGISTERS))
        words[flip->address % REGISTER_WORDS] ^= flip->value;
    return (struct rp_thread_state){&actor->checksum, &words[0], &words[1], &words[2]};
}

int64_t rp_log_call(struct rp_cpu *cpu, union rp_clock *clock, struct rp_actor *actor,
                    struct rp_call_made call)
{
    rp_perturb_call(cpu, &call.result, call.bytes, call.size);
    uint64_t words[REGISTER_WORDS];
    struct rp_syscall_entry entry = {
        .thread = actor->thread,
        .number = call.number,
        .arguments = {call.arguments[0], call.arguments[1], call.arguments[2]},
        .result = call.result,
    };
    rp_write_call(cpu, clock, state_of(cpu, actor, words), entry);
    rp_log_io(cpu, call.channel, call.bytes, call.size);
    return call.result;
}

void rp_log_lock(struct rp_cpu *cpu, union rp_clock *clock, struct rp_actor *actor,
                 enum rp_operation operation, const void *lock, uint32_t last_cpu)
{
    uint64_t words[REGISTER_WORDS];
    struct rp_lock_entry entry = {
        .thread = actor->thread,
        .address = rp_perturb_lock_address((uintptr_t)lock),
        .operation = operation,
        .other = last_cpu,
    };
    rp_write_lock(cpu, clock, state_of(cpu, actor, words), entry);
}

void rp_log_switch(struct rp_cpu *cpu, union rp_clock *clock, struct rp_actor *actor,
                   uint32_t previous, uint32_t next, enum rp_reason reason)
{
    uint64_t words[REGISTER_WORDS];
    struct rp_context_entry entry = {0, previous, next, rp_perturb_reason(cpu, reason)};
    rp_write_switch(cpu, clock, state_of(cpu, actor, words), entry);
}

void rp_log_outcome(struct rp_cpu *cpu, struct rp_actor *actor, enum rp_outcome outcome,
                    int64_t status, const void *state, size_t size)
{
    static struct rp_hasher hasher;
    uint8_t digest[RP_DIGEST_SIZE];
    rp_hash_start(&hasher, RP_HASH_BLAKE3);
    rp_hash_add(&hasher, state, size);
    rp_hash_end(&hasher, digest);
    // rp_await_parked has merged every CPU's clock into this one's.
    rp_log_call(cpu, &(union rp_clock){0}, actor,
                (struct rp_call_made){.number = RP_CALL_OUTCOME, .arguments = {outcome, status}});
    rp_log_digest(cpu, digest);
}
