// The schedule and the inputs: written by a recording, followed by a replay.
#include "internal.h"

#define MAX_OPERAND (UINT32_MAX >> RP_SCHEDULE_SHIFT)

static uint16_t schedule_file;

static void log_entry(struct rp_cpu *cpu, unsigned kind, uint32_t operand)
{
    int64_t steps = cpu->position - cpu->last_entry;
    cpu->last_entry = cpu->position;
    for (; steps > UINT32_MAX; steps -= UINT32_MAX)
        *(struct rp_schedule_entry *)rp_append(cpu, RP_LANE_SCHEDULE, 8) =
            (struct rp_schedule_entry){UINT32_MAX, RP_SCHEDULE_SKIP};
    *(struct rp_schedule_entry *)rp_append(cpu, RP_LANE_SCHEDULE, 8) =
        (struct rp_schedule_entry){steps, operand << RP_SCHEDULE_SHIFT | kind};
}

RP_SLOW void rp_log_edge(struct rp_cpu *cpu, int64_t stamp)
{
    unsigned source = stamp % RP_MAX_CPUS;
    int64_t advance = (stamp >> RP_STAMP_SHIFT) - (cpu->known[source] >> RP_STAMP_SHIFT);
    cpu->known[source] = stamp;
    for (; advance > MAX_OPERAND; advance -= MAX_OPERAND)
        log_entry(cpu, source, MAX_OPERAND);
    log_entry(cpu, source, advance);
}

RP_SLOW void rp_log_signal(struct rp_cpu *cpu, uint32_t bits)
{
    log_entry(cpu, RP_SCHEDULE_SIGNAL, bits);
}

static bool refill(struct rp_feed *feed)
{
    feed->next = 0;
    feed->filled = feed->rest.size < RP_FEED_SIZE ? feed->rest.size : RP_FEED_SIZE;
    if (feed->filled)
        rp_file_read(schedule_file, feed->rest.offset, feed->buffer, feed->filled);
    feed->rest.offset += feed->filled;
    feed->rest.size -= feed->filled;
    return feed->filled;
}

static void read_entry(struct rp_cpu *cpu)
{
    struct rp_feed *feed = &cpu->schedule;
    struct rp_schedule_entry entry = {0, RP_SCHEDULE_END};
    if (feed->next < feed->filled || refill(feed))
        __builtin_memcpy(&entry, feed->buffer + feed->next, sizeof entry);
    feed->next += sizeof entry;
    cpu->due += entry.steps;
    cpu->what = entry.what;
}

void rp_open_schedule(struct rp_cpu *cpu)
{
    for (unsigned source = 0; source < RP_MAX_CPUS; source++)
        cpu->known[source] = rp_replaying() || source == cpu->index ? INT64_MAX : 0;
    if (!rp_replaying()) {
        cpu->due = INT64_MAX;
        return;
    }
    schedule_file = schedule_file ?: rp_file_find("opt/ringprint/schedule");
    cpu->schedule.rest = rp_config.schedule[cpu->index];
    cpu->input.rest = rp_config.input[cpu->index];
    read_entry(cpu);
}

void rp_close_schedule(struct rp_cpu *cpu)
{
    if (!RP_RECORDING || rp_replaying())
        return;
    cpu->position++;
    log_entry(cpu, RP_SCHEDULE_END, 0);
}

// A replay that has diverged may meet an entry at the wrong kind of step. It goes on as well as it
// can, since a changed event says more than a missing one, but never past its recorded end.
RP_SLOW uint32_t rp_follow_schedule(struct rp_cpu *cpu, struct rp_stripe *stripe)
{
    uint32_t signals = 0;
    for (; cpu->position >= cpu->due && !rp_off_schedule; read_entry(cpu)) {
        unsigned kind = cpu->what % (1 << RP_SCHEDULE_SHIFT);
        uint32_t operand = cpu->what >> RP_SCHEDULE_SHIFT;
        if (kind < RP_MAX_CPUS)
            rp_wait(cpu, stripe, &rp_cpus[kind].position, cpu->awaited[kind] += operand);
        else if (kind == RP_SCHEDULE_SIGNAL)
            signals = operand;
        else if (kind != RP_SCHEDULE_SKIP)
            rp_wait(cpu, NULL, &rp_never, 1);
    }
    if (rp_off_schedule) {
        cpu->due = 0;
        return rp_step_off_schedule(cpu);
    }
    return signals;
}

void rp_input(struct rp_cpu *cpu, void *bytes, size_t size)
{
    struct rp_feed *feed = &cpu->input;
    for (uint8_t *byte = bytes; RP_RECORDING && size; byte++, size--) {
        if (rp_replaying())
            *byte = feed->next < feed->filled || refill(feed) ? feed->buffer[feed->next++] : 0;
        else
            *(uint8_t *)rp_append(cpu, RP_LANE_INPUT, 1) = *byte;
    }
}
