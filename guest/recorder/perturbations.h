// The perturbations that are planted alike in every kernel. Each function takes what an event is
// about to hold, and changes it if the perturbation is meant for that event.
#pragma once

#include "log.h"

// Like rp_perturbing, for a caller that is sure to plant the perturbation.
RP_INLINE bool rp_strikes(const struct rp_cpu *cpu, enum rp_perturbation_kind kind)
{
    if (!rp_perturbing(cpu, kind))
        return false;
    rp_perturbed = true;
    return true;
}

RP_INLINE uint32_t rp_perturb_id(const struct rp_cpu *cpu)
{
    const struct rp_perturbation *swap = &rp_config.perturbation;
    uint32_t number = cpu->events;
    if (swap->kind != RP_PERTURB_SWAP_EVENTS || swap->cpu != cpu->index || number - swap->event > 1)
        return number;
    rp_perturbed = number > swap->event;
    return number == swap->event ? number + 1 : number - 1;
}

RP_INLINE void rp_perturb_call(const struct rp_cpu *cpu, int64_t *result, uint8_t *bytes,
                               size_t size)
{
    uint64_t value = rp_config.perturbation.value;
    if (*result != (int64_t)value && rp_strikes(cpu, RP_PERTURB_SYSCALL_RESULT))
        *result = value;
    if (size && rp_strikes(cpu, RP_PERTURB_IO))
        bytes[0] ^= value;
}

RP_INLINE uint64_t rp_perturb_lock_address(uint64_t address)
{
    const struct rp_perturbation *move = &rp_config.perturbation;
    if (!RP_RECORDING || !rp_rarely(move->kind == RP_PERTURB_LOCK_ADDRESS) ||
        move->address != address)
        return address;
    rp_perturbed = true;
    return address + move->value;
}

RP_INLINE uint32_t rp_perturb_reason(const struct rp_cpu *cpu, uint32_t reason)
{
    if (!rp_perturbing(cpu, RP_PERTURB_CONTEXT_SWITCH) || rp_config.perturbation.value)
        return reason;
    rp_perturbed = true;
    return reason == RP_REASON_PREEMPT ? RP_REASON_YIELD : RP_REASON_PREEMPT;
}

// Returns the byte's new value.
RP_INLINE uint8_t rp_flip_memory(uint8_t *byte)
{
    rp_perturbed = true;
    return __atomic_xor_fetch(byte, rp_config.perturbation.value, __ATOMIC_RELAXED);
}
