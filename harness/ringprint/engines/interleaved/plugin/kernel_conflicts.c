// Finds the kernel's instructions at which two vCPUs touch the same memory, and one of them writes.
//
// This only suggests where to hold a vCPU. So it may forget an access or report one that a lock
// orders, and nothing that the guest sees depends on it.
#include "holds.h"
#include "steering.h"

enum {
    SLOTS = 1 << 20,
    CELLS = 1 << 18,
    PARTNERS = 4
};

static struct site {
    struct report { // holds.py matches this
        uint64_t site, pc;
        uint32_t first, last; // of its executions, those that conflicted
        uint32_t loads, stores;
        uint32_t partners[PARTNERS];
    } report;
    uint32_t run, partner_count;
} slots[SLOTS];

struct access {
    struct site *site;
    uint32_t cpu, execution;
};

static struct cell {
    uint64_t key, run;
    struct access write, reads[2]; // by different vCPUs
} cells[CELLS];

static uint32_t run, used[SLOTS / 2], used_count;

void kernel_conflicts_forget(void)
{
    run++;
}

void kernel_conflicts_send(void)
{
    for (uint32_t n = 0; n < used_count; n++) {
        const struct site *each = &slots[used[n]];
        if (each->run == run && each->partner_count)
            link_send(MESSAGE_RESULT, 0, &each->report, sizeof each->report);
    }
}

static void note_partner(const struct access *access, const struct site *partner)
{
    struct site *site = access->site;
    struct report *report = &site->report;
    if (!site->partner_count || access->execution < report->first)
        report->first = access->execution;
    if (access->execution > report->last)
        report->last = access->execution;
    for (unsigned n = 0; n < PARTNERS; n++)
        if (report->partners[n] == partner->report.site)
            return;
    report->partners[site->partner_count++ % PARTNERS] = partner->report.site;
}

static void compare(const struct access *earlier, const struct access *now)
{
    if (!earlier->site || earlier->cpu == now->cpu)
        return;
    note_partner(earlier, now->site);
    note_partner(now, earlier->site);
}

static void touch(uint64_t key, const struct access *now, bool is_store)
{
    struct cell *cell = &cells[(key + (key >> 18) * 40503) % CELLS];
    if (cell->key != key || cell->run != run)
        *cell = (struct cell){.key = key, .run = run};
    compare(&cell->write, now);
    if (is_store) {
        compare(&cell->reads[0], now);
        compare(&cell->reads[1], now);
        cell->write = *now;
        return;
    }
    if (cell->reads[0].cpu != now->cpu)
        cell->reads[1] = cell->reads[0];
    cell->reads[0] = *now;
}

// Each vCPU has devices of its own at the same addresses, and even reading one may change it.
static bool is_device(uint32_t info, uint64_t address)
{
    void *place = qemu.qemu_plugin_get_hwaddr(info, address);
    return !place || qemu.qemu_plugin_hwaddr_is_io(place);
}

static void learn(struct site *site, uint32_t info, uint64_t address, unsigned size, bool is_store)
{
    if (site->run != run)
        *site = (struct site){.report = {.site = site->report.site, .pc = site->report.pc}, run};
    struct access now = {site, schedule.cpu,
                         is_store ? site->report.stores++ : site->report.loads++};
    if (is_store && is_device(info, address))
        return;
    for (unsigned offset = 0; offset < size; offset += CELL_BYTES)
        touch((address + offset) / CELL_BYTES, &now, is_store);
}

static void tell_access(const struct report *site, uint32_t info, uint64_t address, unsigned size,
                        bool is_store)
{
    bool was_held = take_held_site(site->site), is_told = was_held;
    for (unsigned n = 0; n < MAX_HOLDS; n++)
        is_told |= variation.told_addresses[n] && variation.told_addresses[n] - address < size;
    if (!is_told || is_device(info, address))
        return;
    uint64_t value = 0;
    peek(cpus[schedule.cpu], address, &value, size < sizeof value ? size : sizeof value);
    tell_hold(was_held ? HOLD_NOTE_HELD_ACCESS : HOLD_NOTE_ACCESS, schedule.cpu, site->pc, address,
              2 * size + is_store, value);
}

static void on_access(unsigned, uint32_t info, uint64_t address, void *argument)
{
    if (!variation.learns && !variation.tells)
        return;
    struct site *site = argument;
    bool is_store = qemu.qemu_plugin_mem_is_store(info);
    unsigned size = 1 << qemu.qemu_plugin_mem_size_shift(info);
    if (variation.learns)
        learn(site, info, address, size, is_store);
    else
        tell_access(&site->report, info, address, size, is_store);
}

void kernel_conflicts_watch(instruction *each, uint64_t site)
{
    size_t slot = scramble(site) % SLOTS;
    while (slots[slot].report.site && slots[slot].report.site != site)
        slot = (slot + 1) % SLOTS;
    if (!slots[slot].report.site) {
        if (used_count == sizeof used / sizeof *used)
            return;
        used[used_count++] = slot;
    }
    slots[slot].report.site = site;
    slots[slot].report.pc = qemu.qemu_plugin_insn_vaddr(each);
    qemu.qemu_plugin_register_vcpu_mem_cb(each, on_access, 0, LOADS_AND_STORES, &slots[slot]);
}
