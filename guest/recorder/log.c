// Whole events, for a kernel that has no reason to build them itself.
#include "log.h"

static const struct rp_perturbation *const aim = &rp_config.perturbation;

static bool strikes(const struct rp_cpu *cpu, enum rp_perturbation_kind kind)
{
    if (!rp_perturbing(cpu, kind))
        return false;
    rp_perturbed = true;
    return true;
}

static void flip_memory(struct rp_actor *actor)
{
    static uint8_t spare;
    uint8_t *byte = aim->address ? (uint8_t *)aim->address : &spare;
    uint8_t value = __atomic_xor_fetch(byte, aim->value, __ATOMIC_RELAXED);
    if (!aim->lasting)
        rp_observe(actor, value);
}

static uint32_t log_event(struct rp_cpu *cpu, enum rp_lane kind, union rp_clock *clock,
                          struct rp_actor *actor)
{
    if (strikes(cpu, RP_PERTURB_MEMORY))
        flip_memory(actor);
    // The actor's registers are only a copy, so a lasting flip is for the kernel to plant.
    uint64_t flip = !aim->lasting && strikes(cpu, RP_PERTURB_REGISTERS) ? aim->value : 0;
    uint32_t event = rp_event(cpu, kind, clock, actor->checksum);
    uint64_t *words = rp_append_reserved(cpu, RP_LANE_REGISTERS, sizeof actor->registers);
    __builtin_memcpy(words, &actor->registers, sizeof actor->registers);
    words[aim->address % (sizeof actor->registers / sizeof *words)] ^= flip;
    return event;
}

int64_t rp_log_call(struct rp_cpu *cpu, union rp_clock *clock, struct rp_actor *actor,
                    struct rp_call_made call)
{
    if (call.result != (int64_t)aim->value && strikes(cpu, RP_PERTURB_SYSCALL_RESULT))
        call.result = aim->value;
    if (call.size && strikes(cpu, RP_PERTURB_IO))
        *(uint8_t *)call.bytes ^= aim->value;
    uint32_t event = log_event(cpu, RP_LANE_SYSCALL, clock, actor);
    struct rp_syscall_entry *entry = rp_append(cpu, RP_LANE_SYSCALL, sizeof *entry);
    *entry = (struct rp_syscall_entry){
        .event = event,
        .thread = actor->thread,
        .number = call.number,
        .arguments = {call.arguments[0], call.arguments[1], call.arguments[2]},
        .result = call.result,
    };
    rp_log_io(cpu, call.channel, call.bytes, call.size);
    return call.result;
}

void rp_log_lock(struct rp_cpu *cpu, union rp_clock *clock, struct rp_actor *actor,
                 enum rp_operation operation, const void *lock, uint32_t last_cpu)
{
    uint64_t address = (uintptr_t)lock;
    if (aim->kind == RP_PERTURB_LOCK_ADDRESS && aim->address == address) {
        address += aim->value;
        rp_perturbed = true;
    }
    uint32_t event = log_event(cpu, RP_LANE_LOCK, clock, actor);
    struct rp_lock_entry *entry = rp_append_reserved(cpu, RP_LANE_LOCK, sizeof *entry);
    *entry = (struct rp_lock_entry){event, actor->thread, address, operation, 0, last_cpu};
}

void rp_log_switch(struct rp_cpu *cpu, union rp_clock *clock, struct rp_actor *actor,
                   uint32_t previous, uint32_t next, enum rp_reason reason)
{
    if (!aim->value && strikes(cpu, RP_PERTURB_CONTEXT_SWITCH))
        reason = reason == RP_REASON_PREEMPT ? RP_REASON_YIELD : RP_REASON_PREEMPT;
    uint32_t event = log_event(cpu, RP_LANE_CONTEXT, clock, actor);
    struct rp_context_entry *entry = rp_append_reserved(cpu, RP_LANE_CONTEXT, sizeof *entry);
    *entry = (struct rp_context_entry){event, previous, next, reason};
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
