// The one address space. A page appears when it is first touched, which is invisible to the run and
// needs no ordering. Which addresses are valid changes only with the table of regions, while all
// other CPUs are stopped, and those flush their TLBs before they go on.
#include "kernel/paging.h"

#include "kernel/launch.h"
#include "kernel/page_table.h"
#include "kernel/thread.h"
#include "kernel/undo.h"

#define TABLE_SPAN (512 * PAGE_SIZE)
#define WIDE_TLB 4096 // entries
#define HEAP_CHUNK (16 * PAGE_SIZE)

RUN_STATE uint64_t heap_end = RP_HEAP_BASE;

static bool mapping;
static uint64_t version; // counts the changes to entries that a TLB may hold

uint64_t rp_port_physical(const void *pointer)
{
    return (uint64_t)pointer & ~PHYSICAL_BASE;
}

void set_up_paging(void)
{
    static uint64_t tables[5][512] __attribute__((aligned(PAGE_SIZE)));
    for (uint64_t large = 0; large < 4 * 512; large++)
        tables[1 + large / 512][large % 512] = large << 21 | LARGE | WRITABLE | PRESENT;
    for (unsigned gibibyte = 0; gibibyte < 4; gibibyte++)
        tables[0][gibibyte] = (uint64_t)tables[1 + gibibyte] | WRITABLE | PRESENT;
    page_map[256] = (uint64_t)tables[0] | WRITABLE | PRESENT;
}

// QEMU's TLB starts small, and doubles only at a flush that finds it nearly full.
void widen_tlb(void)
{
    for (uint64_t size = 64; size < WIDE_TLB; size *= 2) {
        for (uint64_t page = 0; page < size; page++)
            (void)*(const volatile char *)(PHYSICAL_BASE + RP_PROGRAM_BASE + page * PAGE_SIZE);
        flush_tlb();
    }
}

static uint64_t *page_entry(uint64_t address, bool create)
{
    uint64_t *table = page_map;
    for (unsigned shift = 39; shift > 12; shift -= 9) {
        uint64_t *entry = &table[address >> shift & 511];
        if (!*entry && !create)
            return NULL;
        if (!*entry)
            *entry = rp_port_physical(allocate(PAGE_SIZE)) | FOR_PROGRAM | WRITABLE | PRESENT;
        table = target_of(*entry);
    }
    return &table[address >> 12 & 511];
}

// With a null `page`, maps a new one, unless another CPU just has.
void map_page(uint64_t address, const void *page, bool for_program, bool writable)
{
    bool is_code = address < launch.data_start;
    uint64_t to_write = for_program ? write_right() : WRITABLE;
    uint64_t flags = PRESENT | (for_program ? FOR_PROGRAM : 0) | (writable ? to_write : 0);
    rp_spin_lock(&mapping);
    uint64_t *entry = page_entry(address, true);
    if (!*entry)
        *entry = rp_port_physical(page ?: allocate(PAGE_SIZE)) | flags | (is_code ? 0 : NO_EXECUTE);
    rp_spin_unlock(&mapping);
}

void *mapped_page(uint64_t address)
{
    uint64_t *entry = page_entry(address, false);
    return entry && *entry ? target_of(*entry) : NULL;
}

// Moves `address` on to the next page that is mapped, and returns its entry.
static uint64_t *next_entry(uint64_t *address, uint64_t end)
{
    while (*address < end) {
        uint64_t *entry = page_entry(*address, false);
        if (entry && *entry)
            return entry;
        *address = entry ? *address + PAGE_SIZE : (*address + TABLE_SPAN) & -TABLE_SPAN;
    }
    return NULL;
}

void *next_page(uint64_t *address, uint64_t end)
{
    const struct region *region = region_at(*address);
    if (!region || !region->store)
        return next_entry(address, end) ? mapped_page(*address) : NULL;
    for (void *page; *address < end; *address += PAGE_SIZE)
        if ((page = stored_page(region->store, region->offset + *address - region->start, false)))
            return page;
    return NULL;
}

static uint64_t rights_in(const struct region *region, uint64_t to_write)
{
    return (region->protection ? PRESENT : 0) | (region->protection & PROT_WRITE ? to_write : 0);
}

// A page that has just been taken has nothing that a rewind would still have to save.
static uint64_t new_entry(const struct region *region, uint64_t offset)
{
    if (!region->store)
        return rp_port_physical(take_page()) | IS_OWN | rights_in(region, WRITABLE);
    return rp_port_physical(stored_page(region->store, offset, true)) |
           rights_in(region, write_right());
}

void *region_page(const struct region *region, uint64_t address)
{
    rp_spin_lock(&mapping);
    uint64_t *entry = page_entry(address, true), offset = region->offset + address - region->start;
    if (!*entry) {
        preserve_entry(entry);
        *entry = FOR_PROGRAM | NO_EXECUTE | new_entry(region, offset);
    }
    rp_spin_unlock(&mapping);
    return mapped_page(address);
}

static uint64_t *next_to_change(uint64_t *address, uint64_t end)
{
    uint64_t *entry = next_entry(address, end);
    version += entry != NULL;
    if (entry)
        preserve_entry(entry);
    return entry;
}

void drop_pages(uint64_t start, uint64_t end)
{
    for (uint64_t *entry; (entry = next_to_change(&start, end)); *entry = 0)
        if (*entry & IS_OWN)
            give_page(mapped_page(start));
}

void protect_pages(const struct region *region)
{
    uint64_t *entry;
    for (uint64_t at = region->start; (entry = next_to_change(&at, region->end)); at += PAGE_SIZE)
        *entry = (*entry & ~(PRESENT | WRITABLE | IS_COVERED)) | rights_in(region, write_right());
}

void move_pages(uint64_t from, uint64_t to, uint64_t size)
{
    for (uint64_t at = from, *entry; (entry = next_to_change(&at, from + size)); *entry = 0) {
        uint64_t *moved = page_entry(to + (at - from), true);
        preserve_entry(moved);
        *moved = *entry;
    }
}

void refresh_tlb(uint64_t *version_seen)
{
    if (*version_seen == version)
        return;
    *version_seen = version;
    flush_tlb();
}

uint64_t heap_limit(void)
{
    return RP_HEAP_BASE + program_memory / 4 * 3;
}

bool program_may_access(uint64_t address, uint64_t size, bool write)
{
    uint64_t start = write ? launch.data_start : RP_PROGRAM_BASE;
    uint64_t end = (launch.data_end + PAGE_SIZE - 1) & -PAGE_SIZE;
    struct thread *owner = stack_owner(address);
    if (owner) {
        end = stack_top(owner);
        start = end - RP_STACK_SIZE;
    } else if (address >= RP_MAPS_BASE) {
        return address < RP_MAPS_END && size < RP_MAPS_END &&
               regions_cover(address, address + size, write ? PROT_WRITE : PROT_READ);
    } else if (address >= RP_HEAP_BASE) {
        start = RP_HEAP_BASE;
        end = heap_limit();
    }
    return address >= start && address < end && size <= end - address;
}

bool map_on_demand(uint64_t address)
{
    if (address - PERMITS_BASE < RP_MAX_CPUS * PERMITS_STRIDE) {
        map_page(address, NULL, true, false);
    } else if (address - DIRECTORY_BASE < RP_USER_END / LINE_SIZE * sizeof(uint32_t)) {
        map_page(address, NULL, false, true);
    } else if (address >= RP_MAPS_BASE && program_may_access(address, 1, false)) {
        const struct region *region = region_at(address);
        uint64_t first = max(address & -HEAP_CHUNK, region->start);
        uint64_t end = min((address & -HEAP_CHUNK) + HEAP_CHUNK, region->end);
        for (uint64_t page = first; page < end; page += PAGE_SIZE)
            region_page(region, page);
    } else if (!program_may_access(address, 1, true)) {
        return false;
    } else if (stack_owner(address)) {
        map_page(address, NULL, true, true);
    } else {
        for (uint64_t offset = 0; offset < HEAP_CHUNK; offset += PAGE_SIZE)
            if (program_may_access((address & -HEAP_CHUNK) + offset, 1, true))
                map_page((address & -HEAP_CHUNK) + offset, NULL, true, true);
    }
    return true;
}
