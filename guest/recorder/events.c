// Events and their clocks.
#include "internal.h"

void rp_merge(union rp_clock *into, const union rp_clock *from)
{
    for (unsigned index = 0; index <= rp_config.cpus; index++)
        if (into->times[index] < from->times[index])
            into->times[index] = from->times[index];
}

static uint32_t swapped_id(const struct rp_cpu *cpu, uint32_t id)
{
    const struct rp_perturbation *aim = &rp_config.perturbation;
    if (aim->cpu != cpu->index || id - aim->event > 1)
        return id;
    rp_perturbed = id > aim->event;
    return id == aim->event ? id + 1 : id - 1;
}

uint32_t rp_event(struct rp_cpu *cpu, enum rp_lane kind, union rp_clock *shared,
                  const struct rp_registers_entry *registers, uint64_t checksum)
{
    uint32_t number = cpu->events++;
    rp_merge(&cpu->clock, shared);
    cpu->clock.times[1 + cpu->index] = number + 1;
    if (rp_rarely(++cpu->clock.times[0] == UINT32_MAX))
        rp_fail(RP_MESSAGE_LIMIT, "the run has too many events for 32-bit clocks", 0);

    uint32_t id = number;
    if (rp_rarely(rp_config.perturbation.kind == RP_PERTURB_SWAP_EVENTS))
        id = swapped_id(cpu, number);
    size_t size = rp_event_size();
    uint64_t *entry = rp_append(cpu, RP_LANE_EVENT, size);
    entry[0] = kind | cpu->index << 16 | (uint64_t)id << 32;
    for (size_t word = 1; word < size / 8; word++)
        entry[word] = shared->words[word - 1] = cpu->clock.words[word - 1];

    *(struct rp_registers_entry *)rp_append(cpu, RP_LANE_REGISTERS, sizeof *registers) = *registers;
    struct rp_memory_entry *memory = rp_append(cpu, RP_LANE_MEMORY, sizeof *memory);
    *memory = (struct rp_memory_entry){.event = number, .value = checksum};
    return number;
}

void rp_log_io(struct rp_cpu *cpu, uint16_t channel, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        struct rp_io_entry *entry = rp_append(cpu, RP_LANE_IO, sizeof *entry);
        size_t piece = size - done < sizeof entry->data ? size - done : sizeof entry->data;
        *entry = (struct rp_io_entry){.event = cpu->events - 1, .channel = channel, .size = piece};
        __builtin_memcpy(entry->data, (const uint8_t *)bytes + done, piece);
        done += piece;
    }
}

void rp_log_digest(struct rp_cpu *cpu, const uint8_t digest[RP_DIGEST_SIZE])
{
    for (unsigned word = 0; word < RP_DIGEST_SIZE / 8; word++) {
        struct rp_memory_entry *entry = rp_append(cpu, RP_LANE_MEMORY, sizeof *entry);
        *entry = (struct rp_memory_entry){.event = cpu->events - 1, .word = word + 1};
        __builtin_memcpy(&entry->value, digest + word * 8, 8);
    }
}
