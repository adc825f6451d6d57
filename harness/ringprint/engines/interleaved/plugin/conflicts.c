// Finds the instructions at which two threads touch the same memory, and one of them writes.
//
// This only suggests where to switch. So it may forget an access or report one that a lock orders,
// and nothing that the guest sees depends on it.
#include "steering.h"

#define FIRST_LIBRARY_ADDRESS 0x7f0000000000 // where Linux does not randomise them

enum {
    CELLS = 1 << 16,
    READERS = 2
};

struct access {
    uint64_t site, time, goroutine;
    const struct thread *thread;
};

static struct cell {
    uint64_t key, run;
    struct access write, reads[READERS];
} cells[CELLS];

static uint64_t run;

void conflicts_forget(void)
{
    run++;
}

// Shared memory goes by its physical address, since each process may have it at another.
static uint64_t key_of(const struct thread *thread, uint32_t info, uint64_t address)
{
    void *place;
    for (unsigned n = 0; n < steering.shared_count; n++)
        if (address - steering.shared[n].start < steering.shared[n].size &&
            (place = qemu.qemu_plugin_get_hwaddr(info, address)))
            return qemu.qemu_plugin_hwaddr_phys_addr(place) / CELL_BYTES;
    return address / CELL_BYTES + scramble(thread->space);
}

static bool led_to(const struct access *access, const struct thread *thread)
{
    while (thread->creator && thread->creator != access->thread)
        thread = thread->creator;
    return thread->creator && access->time < thread->born;
}

// What came before a thread was made cannot be put after it, or not by a switch there.
static void compare(const struct access *earlier, const struct access *now, uint64_t address)
{
    const struct thread *other = earlier->thread;
    if (other == now->thread && earlier->goroutine != now->goroutine) {
        log_place(earlier->site | WITHIN_THREAD, address);
        log_place(now->site | WITHIN_THREAD, address);
    }
    if (!other || other == now->thread)
        return;
    if (led_to(earlier, now->thread) || (other->is_gone && other->died < now->thread->born))
        return;
    log_place(earlier->site, address);
    log_place(now->site, address);
}

static void touch(uint64_t key, uint64_t address, const struct access *now, bool is_store)
{
    struct cell *cell = &cells[(key + (key >> 16) * 40503) % CELLS];
    if (cell->key != key || cell->run != run)
        *cell = (struct cell){.key = key, .run = run};
    compare(&cell->write, now, address);
    if (is_store) {
        for (unsigned n = 0; n < READERS; n++)
            compare(&cell->reads[n], now, address);
        cell->write = *now;
        return;
    }
    if (cell->reads[0].thread != now->thread)
        cell->reads[1] = cell->reads[0];
    cell->reads[0] = *now;
}

static void on_access(unsigned, uint32_t info, uint64_t address, void *argument)
{
    const struct thread *thread = steering.on[schedule.cpu];
    // QEMU 7.2 charges an interrupt's stores to the last instruction before it.
    if (!thread || !steering.has_branched || steering.is_free || address >> 63)
        return;
    uint64_t goroutine = guide.has_goroutines ? register_get(cpus[schedule.cpu], R14) : 0;
    struct access now = {(uintptr_t)argument, ++steering.accesses, goroutine, thread};
    bool is_store = qemu.qemu_plugin_mem_is_store(info);
    unsigned size = 1 << qemu.qemu_plugin_mem_size_shift(info);
    uint64_t key = key_of(thread, info, address);
    for (unsigned offset = 0; offset < size; offset += CELL_BYTES)
        touch(key++, address + offset, &now, is_store);
    if (guide.tells && is_site(now.site % (1ull << SITE_BITS))) {
        uint64_t value = 0;
        peek(cpus[schedule.cpu], address, &value, size < sizeof value ? size : sizeof value);
        tell(NOTE_ACCESS, thread, address, 2 * size + is_store, value);
    }
}

void conflicts_watch(instruction *each, uint64_t site, bool is_atomic)
{
    uint64_t address = qemu.qemu_plugin_insn_vaddr(each);
    site |= address / PAGE_SIZE % (1 << PAGE_NUMBER_BITS) << SITE_BITS;
    site |= is_atomic ? IS_ATOMIC : 0;
    site |= address >= FIRST_LIBRARY_ADDRESS ? IN_LIBRARY : 0;
    qemu.qemu_plugin_register_vcpu_mem_cb(each, on_access, 0, LOADS_AND_STORES, (void *)site);
}
