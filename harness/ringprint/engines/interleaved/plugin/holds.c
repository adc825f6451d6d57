// Holds a vCPU before an instruction, as a busy host might, so that the others overtake it.
//
// The holds come one after another, and each ends the one before. A hold also ends after its
// length, or once the others sleep or only spin. Recordings depend on every rule and number here.
#include "holds.h"
#include "steering.h"

enum {
    PATIENT_PAUSES = 256 // slices in a row that end in a pause
};

struct variation variation;

static uint64_t held_sites[MAX_CPUS]; // only for the notes

void holds_receive(void)
{
    link_read(&variation, sizeof variation);
    if (variation.hold_count > MAX_HOLDS || !variation.mean_slice)
        fail("The schedule has more holds than any search makes, or no slices.");
    schedule.holding = (struct holding){.begins_at = variation.start};
    for (unsigned n = 0; n < MAX_CPUS; n++)
        held_sites[n] = 0;
    kernel_conflicts_forget();
}

// A rewind empties the TLBs, so a run that has had none does that too.
static void flush_tlbs(void)
{
    for (unsigned n = 0; n < cpu_count; n++) {
        *qemu.current_cpu = cpus[n];
        qemu.tlb_flush(cpus[n]);
    }
}

void holds_begin(void)
{
    schedule.holding = (struct holding){.is_on = true};
    sites_version++;
    points_watch_kernel();
    turn_with_clock_held(flush_tlbs);
    schedule_interleave(variation.seed, variation.mean_slice);
}

uint64_t awaited_site(void)
{
    const struct holding *holding = &schedule.holding;
    bool awaits = holding->is_on && holding->next < variation.hold_count;
    return awaits ? variation.holds[holding->next].site : 0;
}

bool take_held_site(uint64_t site)
{
    if (held_sites[schedule.cpu] != site)
        return false;
    held_sites[schedule.cpu] = 0;
    return true;
}

void tell_hold(enum hold_note kind, unsigned cpu, uint64_t pc, uint64_t address, uint64_t size,
               uint64_t value)
{
    uint64_t words[] = {cpu, pc, address, size, value, schedule.now};
    if (variation.tells)
        link_send(MESSAGE_NOTE, kind, words, sizeof words);
}

static void release(void)
{
    struct holding *holding = &schedule.holding;
    tell_hold(HOLD_NOTE_RELEASED, holding->cpu, 0, 0, 0, 0);
    holding->goes_first = 1 << holding->cpu;
    holding->ends_at = 0;
}

void holds_end_turn(vcpu *cpu)
{
    struct holding *holding = &schedule.holding;
    if (!holding->is_on)
        return;
    points_end_turn();
    if (schedule.ending)
        holding->pauses = schedule.ending == ENDING_PAUSE ? holding->pauses + 1 : 0;
    if (!turn.is_at_point)
        return;
    if (holding->ends_at)
        release();
    const struct hold *hold = &variation.holds[holding->next++];
    sites_version++;
    holding->cpu = schedule.cpu;
    holding->ends_at = schedule.now + hold->length;
    holding->arrivals = holding->pauses = 0;
    schedule.ending = ENDING_HELD;
    held_sites[schedule.cpu] = hold->site;
    tell_hold(HOLD_NOTE_HELD, schedule.cpu, register_get(cpu, RIP), 0, 0, 0);
}

uint32_t holds_narrow(uint32_t awake)
{
    struct holding *holding = &schedule.holding;
    uint32_t others = awake & ~(1u << holding->cpu);
    if (holding->ends_at &&
        (!others || schedule.now >= holding->ends_at || holding->pauses >= PATIENT_PAUSES))
        release();
    uint32_t first = holding->goes_first & awake;
    holding->goes_first = 0;
    return first ? first : holding->ends_at ? others : awake;
}
