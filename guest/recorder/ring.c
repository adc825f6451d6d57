// A CPU's ring: two parts, of which the CPU fills one while the harness copies the other.
#include "internal.h"

#define HEADER_ROOM 128

// Thirty-seconds of a part, for the lanes in which an event can take any amount of room. The rest
// goes to the other lanes, which all hold the same number of entries.
static const uint8_t usual_shares[RP_LANES] = {
    [RP_LANE_SYSCALL] = 3,
    [RP_LANE_IO] = 2,
    [RP_LANE_SCHEDULE] = 2,
    [RP_LANE_INPUT] = 1,
};
// After a part that input or output has filled, since more is likely to follow.
static const uint8_t bulk_shares[RP_LANES] = {
    [RP_LANE_SYSCALL] = 2,
    [RP_LANE_IO] = 13,
    [RP_LANE_SCHEDULE] = 1,
    [RP_LANE_INPUT] = 11,
};

size_t rp_entry_size(enum rp_lane lane)
{
    static const uint8_t sizes[RP_LANES] = {
        [RP_LANE_SYSCALL] = sizeof(struct rp_syscall_entry),
        [RP_LANE_LOCK] = sizeof(struct rp_lock_entry),
        [RP_LANE_CONTEXT] = sizeof(struct rp_context_entry),
        [RP_LANE_MEMORY] = sizeof(struct rp_memory_entry),
        [RP_LANE_REGISTERS] = sizeof(struct rp_registers_entry),
    };
    return lane == RP_LANE_EVENT ? rp_event_size() : sizes[lane];
}

static struct rp_part *open_part(const struct rp_cpu *cpu)
{
    return (struct rp_part *)(cpu->ring + cpu->parts_sent % 2 * (rp_config.ring_size / 2));
}

static void start_part(struct rp_cpu *cpu, const uint8_t *shares)
{
    struct rp_part *part = open_part(cpu);
    uint32_t rest = rp_config.ring_size / 2 - HEADER_ROOM, share = rest / 32 & ~7u, per_event = 0;
    for (unsigned lane = 0; lane < RP_LANES; lane++) {
        rest -= shares[lane] * share;
        per_event += shares[lane] ? 0 : rp_entry_size(lane);
    }
    uint32_t offset = HEADER_ROOM, events = rest / per_event;
    for (unsigned lane = 0; lane < RP_LANES; lane++) {
        part->offset[lane] = offset;
        cpu->lanes[lane].next = (uint8_t *)part + offset;
        offset += shares[lane] ? shares[lane] * share : events * rp_entry_size(lane);
        cpu->lanes[lane].end = (uint8_t *)part + offset;
    }
    // To swap IDs, every event takes the slow path.
    bool swaps = rp_config.perturbation.kind == RP_PERTURB_SWAP_EVENTS;
    cpu->events_end = swaps ? 0 : cpu->events + events;
}

void rp_open_ring(struct rp_cpu *cpu, uint8_t *ring)
{
    cpu->ring = ring;
    cpu->clock_words = rp_event_size() / 8 - 1;
    start_part(cpu, usual_shares);
}

// Moves the lanes up to the header, so that the harness gets a short run's part with one request.
static void close_gaps(struct rp_part *part)
{
    volatile uint64_t *words = (uint64_t *)part; // or the compiler would call memmove
    uint32_t to = HEADER_ROOM / 8;
    for (unsigned lane = 0; lane < RP_LANES; lane++) {
        uint32_t from = part->offset[lane] / 8, end = to + (part->used[lane] + 7) / 8;
        part->offset[lane] = to * 8;
        while (to < end)
            words[to++] = words[from++];
    }
}

static bool is_full(const struct rp_cpu *cpu, enum rp_lane lane)
{
    return cpu->lanes[lane].next + sizeof(struct rp_io_entry) > cpu->lanes[lane].end;
}

void rp_ship(struct rp_cpu *cpu)
{
    struct rp_part *part = open_part(cpu);
    uint32_t used = 0;
    for (unsigned lane = 0; lane < RP_LANES; lane++) {
        const uint8_t *bytes = (uint8_t *)part + part->offset[lane];
        used += part->used[lane] = cpu->lanes[lane].next - bytes;
        if (rp_config.guest_hash && lane < RP_STATE_LANES)
            rp_tree_add(&cpu->trees[lane], bytes, part->used[lane],
                        rp_entry_size(lane) * RP_BLOCK_ENTRIES);
    }
    if (used < rp_config.ring_size / 32)
        close_gaps(part);
    rp_send_part(cpu, part);
    cpu->parts_sent++;
    // The other part is overwritten only once the harness has it. This wait is no step.
    while (cpu->parts_sent - __atomic_load_n(&cpu->parts_copied, __ATOMIC_ACQUIRE) > 1) {
        rp_collect_acknowledgements();
        if (cpu->parts_sent - rp_peek(cpu->parts_copied) > 1)
            rp_await_harness();
    }
    bool is_bulk = is_full(cpu, RP_LANE_INPUT) || is_full(cpu, RP_LANE_IO);
    start_part(cpu, is_bulk ? bulk_shares : usual_shares);
}
