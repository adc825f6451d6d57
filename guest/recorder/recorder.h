// The recorder: what a kernel calls to have a parallel run recorded and replayed.
//
// The rule is that a CPU touches shared state only while it holds that state's stripe, and learns
// of the outside only through rp_signal and rp_input. Then the schedule determines the run.
// Call everything with interrupts off, and on the CPU that the `cpu` argument stands for.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "hash.h"
#include "layout.h"
#include "port.h"

#ifndef __x86_64__
#error "the recorder is for x86-64 kernels"
#endif

// 0 leaves stripes as bare locks and drops the rest: the baseline of the benchmarks.
#ifndef RP_RECORDING
#define RP_RECORDING 1
#endif

#define RP_INLINE static inline __attribute__((always_inline))
#define rp_rarely(condition) __builtin_expect(!!(condition), 0)
// For words that other CPUs write, where a stale value only changes timing.
#define rp_peek(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)

#define RP_HELD (-1)
#define RP_STAMP_SHIFT 4
#define RP_FEED_SIZE 4096

// A lock whose order of holders is recorded. All zero is a free one.
struct rp_stripe {
    int64_t stamp;    // RP_HELD, or the position and CPU of the last release
    uint32_t waiters; // a bit for each CPU
};

// A Lamport time and a vector clock, as an event entry ends.
union rp_clock {
    uint32_t times[RP_MAX_CPUS + 2];
    uint64_t words[RP_MAX_CPUS / 2 + 1];
};

// What a replay is given, read a piece at a time.
struct rp_feed {
    struct rp_extent rest;
    uint32_t next, filled;
    uint8_t buffer[RP_FEED_SIZE];
};

// The recorder's state for one CPU.
struct rp_cpu {
    uint32_t index;
    uint32_t events;
    uint32_t events_end; // the first event that the open part has no room for
    uint32_t clock_words;
    int64_t position;
    int64_t due;                // the position of the next schedule entry; never, in a recording
    int64_t known[RP_MAX_CPUS]; // stamps that earlier edges already imply; all, in a replay
    union rp_clock clock;
    struct {
        uint8_t *next, *end;
    } lanes[RP_LANES];

    int64_t last_entry;           // the position of the schedule entry last written
    uint32_t what;                // of the entry that is due
    int64_t awaited[RP_MAX_CPUS]; // the position last awaited from each CPU

    const int64_t *wait_word; // a waiting CPU can go on once *wait_word >= wait_value
    int64_t wait_value;
    uint32_t asleep;
    bool blocked;

    uint8_t *ring;
    uint64_t parts_sent, parts_copied;
    struct rp_tree trees[RP_STATE_LANES];
    struct rp_feed schedule, input;
} __attribute__((aligned(4096)));

extern struct rp_config rp_config;
extern struct rp_cpu rp_cpus[RP_MAX_CPUS];

// --- The run (run.c)

// Reads rp_config. The boot CPU calls it before anything else.
void rp_configure(void);
// `rings` is cpus * ring_size bytes, contiguous below 4 GiB. CPUs 0 to running - 1 take steps.
// With fewer running than configured, they may log events on behalf of the others.
void rp_prepare(void *rings, unsigned running);
// Every running CPU calls this before its first step. It returns once all have.
void rp_begin(struct rp_cpu *cpu);
// All CPUs but one park, holding no stripe. That one awaits them, may log more, and finishes.
_Noreturn void rp_park(struct rp_cpu *cpu);
void rp_await_parked(struct rp_cpu *cpu);
_Noreturn void rp_finish(struct rp_cpu *cpu);
// Ends a replay that cannot go on. No other CPU may be running.
_Noreturn void rp_stall(void);
// Call a few times a second: the harness gives up on a guest that is silent for long. Unless
// `expect_idle`, this stays silent while no CPU takes a step.
void rp_heartbeat(bool expect_idle);

RP_INLINE bool rp_replaying(void)
{
    return RP_RECORDING && rp_config.mode != RP_MODE_RECORD;
}

// --- Talking to the harness (wire.c, fw_cfg.c)

void rp_send(enum rp_message_kind kind, unsigned cpu, uint32_t value, const void *payload,
             uint16_t size);
// Sends RP_MESSAGE_PANIC or RP_MESSAGE_LIMIT, and halts. A # in `text` stands for `value`.
_Noreturn void rp_fail(enum rp_message_kind kind, const char *text, uint64_t value);
// The key of a fw_cfg file, or 0 if there is none.
uint16_t rp_file_find(const char *name);
void rp_file_read(uint16_t key, uint64_t offset, void *buffer, uint32_t size);

// --- Ordering (order.c, wait.c)

// An unrecorded lock, for what the run cannot observe.
void rp_spin_lock(bool *lock);
void rp_spin_unlock(bool *lock);

void rp_log_edge(struct rp_cpu *cpu, int64_t stamp);
void rp_log_signal(struct rp_cpu *cpu, uint32_t bits);
uint32_t rp_follow_schedule(struct rp_cpu *cpu, struct rp_stripe *stripe);
int64_t rp_contend(struct rp_cpu *cpu, struct rp_stripe *stripe);
void rp_wake_waiters(struct rp_stripe *stripe);

RP_INLINE void rp_acquire(struct rp_cpu *cpu, struct rp_stripe *stripe)
{
    if (RP_RECORDING && rp_rarely(++cpu->position >= cpu->due))
        rp_follow_schedule(cpu, stripe);
    // A replay takes the lock too, so that one that diverges cannot corrupt the kernel.
    int64_t stamp = __atomic_exchange_n(&stripe->stamp, RP_HELD, __ATOMIC_ACQUIRE);
    if (rp_rarely(stamp == RP_HELD))
        stamp = rp_contend(cpu, stripe);
    if (RP_RECORDING && rp_rarely(stamp > cpu->known[stamp & (RP_MAX_CPUS - 1)]))
        rp_log_edge(cpu, stamp);
}

RP_INLINE void rp_release(struct rp_cpu *cpu, struct rp_stripe *stripe)
{
    int64_t stamp = RP_RECORDING ? ++cpu->position << RP_STAMP_SHIFT | cpu->index : 0;
    // A full barrier: either this CPU sees a waiter, or the waiter sees the release.
    __atomic_exchange_n(&stripe->stamp, stamp, __ATOMIC_SEQ_CST);
    if (rp_rarely(rp_peek(stripe->waiters)))
        rp_wake_waiters(stripe);
}

// A point where something asynchronous may strike. A recording notes and returns `live`, up to 27
// bits of the kernel's choosing. A replay ignores it, and returns what the recording did here.
RP_INLINE uint32_t rp_signal(struct rp_cpu *cpu, uint32_t live)
{
    if (!RP_RECORDING)
        return live;
    if (rp_rarely(++cpu->position >= cpu->due))
        return rp_follow_schedule(cpu, NULL);
    if (!rp_rarely(live) || rp_replaying())
        return 0;
    rp_log_signal(cpu, live);
    return live;
}

// A recording notes these bytes, which came from outside. A replay overwrites them with those.
void rp_input(struct rp_cpu *cpu, void *bytes, size_t size);

// For RP_PERTURB_SWAP_ORDER, one CPU at a time: returns when no other CPU can follow the schedule
// any further. From then on, the CPUs take turns with no schedule, for a bounded number of steps.
// The caller logs the first event of those, and all others come after it.
void rp_leave_schedule(struct rp_cpu *cpu);
extern bool rp_off_schedule;
// What rp_signal returns now and then off the schedule, where nothing else would stop a spinner.
extern uint32_t rp_off_schedule_signals;

// --- Events (events.c, ring.c)

void rp_ship(struct rp_cpu *cpu);

// Room for the registers, lock or context entry of the event just logged, which always has it.
RP_INLINE void *rp_append_reserved(struct rp_cpu *cpu, enum rp_lane lane, size_t size)
{
    uint8_t *entry = cpu->lanes[lane].next;
    cpu->lanes[lane].next = entry + size;
    return entry;
}

// Room for one entry, which the caller fills completely before its next call to the recorder.
RP_INLINE void *rp_append(struct rp_cpu *cpu, enum rp_lane lane, size_t size)
{
    if (rp_rarely(cpu->lanes[lane].next + size > cpu->lanes[lane].end))
        rp_ship(cpu);
    return rp_append_reserved(cpu, lane, size);
}

// The later of two pairs of times, with no branch: under TCG, each ends a translation block.
RP_INLINE uint64_t rp_later(uint64_t a, uint64_t b)
{
    uint32_t low = (uint32_t)a > (uint32_t)b ? a : b;
    return (a > b ? a : b) >> 32 << 32 | low;
}

RP_INLINE void rp_stamp(struct rp_cpu *cpu, union rp_clock *shared, uint64_t *entry, unsigned words)
{
    for (unsigned word = 0; word < words; word++)
        entry[word] = shared->words[word] = cpu->clock.words[word] =
            rp_later(cpu->clock.words[word], shared->words[word]) + (word == 0);
}

// Makes room for the next event, and returns its ID.
uint32_t rp_prepare_event(struct rp_cpu *cpu);

// Logs an event, and returns its number. The caller then appends its registers, and its entries in
// the lane `kind`. The event comes after all that `shared` has seen, and `shared`, whose stripe the
// caller holds, sees it.
RP_INLINE uint32_t rp_event(struct rp_cpu *cpu, enum rp_lane kind, union rp_clock *shared,
                            uint64_t checksum)
{
    uint32_t number = cpu->events, index = cpu->index, words = cpu->clock_words;
    uint64_t id = rp_rarely(number >= cpu->events_end) ? rp_prepare_event(cpu) : number;
    cpu->events = cpu->clock.times[1 + index] = number + 1;

    uint64_t *entry = rp_append_reserved(cpu, RP_LANE_EVENT, 8 + words * 8);
    entry[0] = kind | index << 16 | id << 32;
    if (__builtin_expect(words == 3, 1)) // the default of four CPUs, unrolled
        rp_stamp(cpu, shared, entry + 1, 3);
    else
        rp_stamp(cpu, shared, entry + 1, words);

    uint64_t *memory = rp_append_reserved(cpu, RP_LANE_MEMORY, sizeof(struct rp_memory_entry));
    memory[0] = number;
    memory[1] = checksum;
    return number;
}

void rp_merge(union rp_clock *into, const union rp_clock *from);
// Add to the event last logged.
void rp_log_io(struct rp_cpu *cpu, uint16_t channel, const void *bytes, size_t size);
// Only to a CPU's final event: it takes room that a later event would count on.
void rp_log_digest(struct rp_cpu *cpu, const uint8_t digest[RP_DIGEST_SIZE]);

// Whether a perturbation of this kind is meant for the next event of this CPU.
RP_INLINE bool rp_perturbing(const struct rp_cpu *cpu, enum rp_perturbation_kind kind)
{
    const struct rp_perturbation *planted = &rp_config.perturbation;
    return RP_RECORDING && rp_rarely(planted->kind == kind) && planted->cpu == cpu->index &&
           planted->event == cpu->events;
}

// Whoever applies a perturbation sets this.
extern bool rp_perturbed;
