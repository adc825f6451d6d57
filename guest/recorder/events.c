// Events and their clocks.
#include "internal.h"
#include "perturbations.h"

// Room for a part's worth of events on every CPU, between two checks.
#define LATEST_TIME (UINT32_MAX - (1u << 24))

void rp_merge(union rp_clock *into, const union rp_clock *from)
{
    for (unsigned word = 0; word <= rp_config.cpus / 2; word++)
        into->words[word] = rp_later(into->words[word], from->words[word]);
}

RP_SLOW uint32_t rp_prepare_event(struct rp_cpu *cpu)
{
    if (cpu->clock.times[0] > LATEST_TIME)
        rp_fail(RP_MESSAGE_LIMIT, "the run has over 4 billion events: give it less to do", 0);
    if (cpu->lanes[RP_LANE_EVENT].next == cpu->lanes[RP_LANE_EVENT].end)
        rp_ship(cpu);
    return rp_perturb_id(cpu);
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
