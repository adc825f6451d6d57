// Decides which vCPU runs, and for how long.
//
// A slice ends at its count, at a pause or at a halt, and nowhere else. It may take several turns,
// since timers, devices and the harness's stops all end a turn. Nothing here depends on where turns
// end, and a stop comes before anything else that is due at its count. So a stop alters nothing.
#include "tasks.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    DISK_LATENCY = 1000, // instructions from a request to its completion, at most
    ALIVE_PERIOD = 20 * POLL_PERIOD,
    BOOT_SLICE = 20000,              // until the harness chooses
    MAX_STALLS = 1 << 20,            // a timer's expiry is one
    MAX_STALLS_UNWAKEABLE = 1 << 12, // with interrupts off everywhere, when only an NMI could come
    LONE_SLICES_PER_STRETCH = 16,
    MAX_STRETCH = 16,
};

static const uint64_t RESERVED_FLAGS = 0xffc08028, EFER_LONG_MODE = 1 << 10;

struct schedule schedule = {
    .mean_slice = BOOT_SLICE,
    .ending = ENDING_USED_UP,
    .is_asleep = {[1 ... MAX_CPUS - 1] = true},
};

static uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

// SplitMix64.
static uint64_t draw_below(uint64_t limit)
{
    uint64_t bits = schedule.random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (unsigned __int128)(bits ^ bits >> 31) * limit >> 64;
}

void schedule_interleave(uint64_t seed, uint64_t mean_slice)
{
    schedule.random = seed;
    schedule.mean_slice = mean_slice;
    schedule.lone_slices = 0;
    if (!schedule.ending)
        schedule.ending = ENDING_USED_UP;
}

// False if every vCPU sleeps.
static bool begin_slice(void)
{
    uint32_t may_run = 0;
    for (unsigned n = 0; n < cpu_count; n++)
        may_run |= !qemu.cpu_thread_is_idle(cpus[n]) << n;
    may_run = holds_narrow(may_run);
    unsigned awake[MAX_CPUS], count = 0;
    for (unsigned n = 0; n < cpu_count; n++)
        if (may_run >> n & 1)
            awake[count++] = n;
    if (!count)
        return false;
    schedule.cpu = awake[draw_below(count)];
    // Ending the slice of a vCPU that runs alone only serves to notice that it has woken another.
    schedule.lone_slices = count > 1 ? 0 : schedule.lone_slices + 1;
    uint64_t stretch = min(1 + schedule.lone_slices / LONE_SLICES_PER_STRETCH, MAX_STRETCH);
    schedule.slice_end = schedule.now + stretch * (1 + draw_below(2 * schedule.mean_slice - 1));
    if (schedule.holding.ends_at)
        schedule.slice_end = min(schedule.slice_end, schedule.holding.ends_at);
    events_log_running(schedule.ending);
    schedule.ending = ENDING_NONE;
    return true;
}

static bool has_stalled_for_good(void)
{
    if (++schedule.stalls != MAX_STALLS_UNWAKEABLE)
        return schedule.stalls > MAX_STALLS;
    for (unsigned n = 0; n < cpu_count; n++)
        if (!is_halted_for_good(cpus[n]))
            return false;
    return true;
}

// A miscomputed flag usually spills into the bits that no processor sets.
static void check_flags(vcpu *cpu)
{
    uint64_t flags = register_get(cpu, EFLAGS);
    if (flags & RESERVED_FLAGS ||
        (flags & FLAG_VIRTUAL_8086 && register_get(cpu, EFER) & EFER_LONG_MODE))
        fail("QEMU emulated the guest wrongly: after %" PRIu64 " instructions, vCPU %u at %#" PRIx64
             " has eflags %#" PRIx64 ", which no processor can have. That is no fault of the "
             "guest's. Try another seed or slice, or another QEMU in RINGPRINT_QEMU.",
             schedule.now, schedule.cpu, register_get(cpu, RIP), flags);
}

static bool has_sent_serial(void)
{
    static off_t sent;
    off_t before = sent;
    return (sent = lseek(options.serial, 0, SEEK_END)) != before;
}

static enum stop take_turn(uint64_t until)
{
    vcpu *cpu = cpus[schedule.cpu];
    uint64_t start = schedule.now, end = min(until, min(schedule.slice_end, schedule.poll_at));
    if (schedule.holding.begins_at)
        end = min(end, schedule.holding.begins_at);
    if (turn.next_budget)
        end = min(end, start + turn.next_budget);
    if (breakpoint_begin_turn())
        end = start + 1;
    // An INIT resets the vCPU's counter, so QEMU takes the turn's whole budget for spent.
    if (schedule.is_asleep[schedule.cpu])
        end = start + 1;

    int exit = turn_run(cpu, end - start);
    check_flags(cpu);
    if (schedule.now > start)
        schedule.stalls = 0;
    if (turn.used_disk)
        schedule.poll_at = min(schedule.poll_at, schedule.now + DISK_LATENCY);
    if (turn.paused)
        schedule.ending = ENDING_PAUSE;
    else if (exit == EXCP_HLT || exit == EXCP_HALTED || qemu.cpu_thread_is_idle(cpu))
        schedule.ending = ENDING_HALT;
    else if (schedule.now >= schedule.slice_end)
        schedule.ending = ENDING_USED_UP;
    if (schedule.now > start || schedule.ending == ENDING_HALT)
        schedule.is_asleep[schedule.cpu] = schedule.ending == ENDING_HALT;

    if (qemu.qemu_reset_requested_get())
        return schedule.last_stop = STOP_RESET;
    if (turn.used_port && qemu.qemu_shutdown_requested_get())
        return schedule.last_stop = STOP_POWER_OFF;
    if (turn.called_host)
        return host_call_answer(cpu);
    holds_end_turn(cpu);
    enum stop stop = steering_end_turn(cpu);
    if (turn.used_port && options.stops_at_serial && has_sent_serial())
        return STOP_SERIAL;
    return breakpoint_was_hit() ? STOP_BREAKPOINT : stop;
}

static enum stop advance(uint64_t until)
{
    if (schedule.last_stop)
        return schedule.last_stop;
    if (lookout_wants_stop())
        return STOP_SIGHTING;
    if (schedule.now >= until)
        return STOP_COUNT;
    if (schedule.holding.begins_at && schedule.now >= schedule.holding.begins_at)
        holds_begin();
    if (schedule.now >= schedule.poll_at) {
        turn_poll_devices();
        schedule.poll_at = (schedule.now / POLL_PERIOD + 1) * POLL_PERIOD;
        if (schedule.now % ALIVE_PERIOD == 0) {
            link_begin(MESSAGE_ALIVE, 0, 0);
            link_flush();
        }
    }
    if (has_stalled_for_good())
        return schedule.last_stop = STOP_HALTED;
    if (!schedule.ending || begin_slice())
        return take_turn(until);
    turn_sleep();
    return STOP_NONE;
}

enum stop schedule_run(uint64_t until, const uint64_t *breakpoint)
{
    enum stop stop;
    breakpoint_set(breakpoint);
    do
        stop = advance(until);
    while (!stop);
    return stop;
}
