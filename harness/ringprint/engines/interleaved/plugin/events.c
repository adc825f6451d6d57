// Logs switches between vCPUs and system calls, as the entries that a recording stores.
#include "plugin.h"

#include <string.h>

enum lane {
    LANE_EVENT,
    LANE_SYSCALL,
    LANE_CONTEXT = 3,
    LANE_COUNT
}; // an event's kind too
enum {
    NO_CPU = 0xffff
};

struct event_entry {
    uint16_t kind, cpu;
    uint32_t id, lamport;
    uint32_t vector[MAX_CPUS + 1]; // only cpu_count | 1 of them are logged
};

struct context_entry {
    uint32_t event;
    uint16_t previous, ending;
    uint64_t instructions, pc;
};

struct syscall_entry {
    uint32_t event, number;
    uint64_t instructions, pc, arguments[6], fs_base;
};

static_assert(sizeof(struct context_entry) == 24 && sizeof(struct syscall_entry) == 80);

static struct buffer {
    size_t size;
    char entries[1 << 15];
} buffers[MAX_CPUS][LANE_COUNT];

static bool is_logging;
static unsigned previous_cpu;
static struct event_entry last; // one vCPU runs at a time, so it follows all other events

static void flush(unsigned cpu, enum lane lane)
{
    struct buffer *buffer = &buffers[cpu][lane];
    if (buffer->size)
        link_send(MESSAGE_ENTRIES, cpu << 8 | lane, buffer->entries, buffer->size);
    buffer->size = 0;
}

void events_flush(void)
{
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        for (enum lane lane = 0; lane < LANE_COUNT; lane++)
            flush(cpu, lane);
}

static void append(enum lane lane, const void *entry, size_t size)
{
    struct buffer *buffer = &buffers[schedule.cpu][lane];
    if (buffer->size + size > sizeof buffer->entries)
        flush(schedule.cpu, lane);
    memcpy(buffer->entries + buffer->size, entry, size);
    buffer->size += size;
}

// Returns the event's number on its vCPU.
static uint32_t log_event(enum lane kind)
{
    if (!++last.lamport)
        fail("The run has more than 4 billion events. Raise record.slice.");
    last.kind = kind;
    last.cpu = schedule.cpu;
    last.id = last.vector[schedule.cpu]++;
    append(LANE_EVENT, &last, offsetof(struct event_entry, vector[cpu_count | 1]));
    return last.id;
}

void events_start(void)
{
    is_logging = true;
    previous_cpu = NO_CPU;
    last = (struct event_entry){};
    if (!schedule.ending)
        events_log_running(ENDING_NONE);
}

void events_log_running(enum ending previous_ending)
{
    if (!is_logging || schedule.cpu == previous_cpu)
        return;
    struct context_entry entry = {
        .event = log_event(LANE_CONTEXT),
        .previous = previous_cpu,
        .ending = previous_cpu == NO_CPU ? ENDING_NONE : previous_ending,
        .instructions = schedule.now,
        .pc = register_get(cpus[schedule.cpu], RIP),
    };
    append(LANE_CONTEXT, &entry, sizeof entry);
    previous_cpu = schedule.cpu;
}

// QEMU counts a block's instructions as it enters it, and will not tell a running vCPU the count.
uint64_t count_at_block_end(vcpu *cpu)
{
    qemu.icount_update(cpu);
    *qemu.current_cpu = NULL;
    uint64_t count = qemu.icount_get_raw();
    *qemu.current_cpu = cpu;
    return count;
}

void events_log_syscall(uint64_t offset_in_page)
{
    if (!is_logging)
        return;
    vcpu *cpu = cpus[schedule.cpu];
    struct syscall_entry entry = {
        .event = log_event(LANE_SYSCALL),
        .number = register_get(cpu, RAX),
        .instructions = count_at_block_end(cpu) - 1,
        .pc = register_get(cpu, RIP) / PAGE_SIZE * PAGE_SIZE + offset_in_page,
        .fs_base = register_get(cpu, FS_BASE),
    };
    static const enum reg ARGUMENTS[] = {RDI, RSI, RDX, R10, R8, R9};
    for (unsigned n = 0; n < 6; n++)
        entry.arguments[n] = register_get(cpu, ARGUMENTS[n]);
    append(LANE_SYSCALL, &entry, sizeof entry);
}
