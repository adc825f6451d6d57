// The one address space. Which addresses are valid never changes, and a page appears, zeroed, when
// it is first touched. So paging is invisible to the run, and needs no ordering and no shootdown.
#include "kernel/paging.h"

#include "kernel/launch.h"
#include "kernel/thread.h"

#define PRESENT 0x01ul
#define WRITABLE 0x02ul
#define FOR_PROGRAM 0x04ul
#define LARGE 0x80ul
#define NO_EXECUTE (1ul << 63)
#define ADDRESS_BITS 0x000ffffffffff000ul

#define FIRST_FREE 0x400000ul
#define FIRMWARE_ROOM (1ul << 20) // at the top of memory, which may not be zero
#define HEAP_CHUNK (16 * PAGE_SIZE)

extern uint64_t page_map[512];

RUN_STATE uint64_t heap_end = RP_HEAP_BASE;
struct program_page *program_pages;
size_t program_page_count;

static uint64_t next_free = FIRST_FREE;
static bool mapping;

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

void *allocate(size_t size)
{
    size = (size + PAGE_SIZE - 1) & -PAGE_SIZE;
    uint64_t start = __atomic_fetch_add(&next_free, size, __ATOMIC_RELAXED);
    if (start + size > launch.memory_size - FIRMWARE_ROOM)
        rp_fail(RP_MESSAGE_LIMIT, "the guest ran out of memory: raise machine.memory", 0);
    return (void *)(PHYSICAL_BASE + start);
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
        table = (uint64_t *)(PHYSICAL_BASE + (*entry & ADDRESS_BITS));
    }
    return &table[address >> 12 & 511];
}

// With a null `page`, maps a new one, unless another CPU just has.
void map_page(uint64_t address, const void *page, bool for_program, bool writable)
{
    bool is_code = address < launch.data_start;
    uint64_t flags = PRESENT | (for_program ? FOR_PROGRAM : 0) | (writable ? WRITABLE : 0);
    rp_spin_lock(&mapping);
    uint64_t *entry = page_entry(address, true);
    if (!*entry && program_pages && for_program && writable)
        program_pages[program_page_count++] = (struct program_page){address & -PAGE_SIZE, entry};
    if (!*entry)
        *entry = rp_port_physical(page ?: allocate(PAGE_SIZE)) | flags | (is_code ? 0 : NO_EXECUTE);
    rp_spin_unlock(&mapping);
}

void track_program_pages(void)
{
    program_pages = allocate(launch.memory_size / PAGE_SIZE * sizeof *program_pages);
    for (uint64_t at = RP_PROGRAM_BASE; at < RP_PROGRAM_BASE + launch.image_size; at += PAGE_SIZE)
        if (at >= launch.data_start)
            program_pages[program_page_count++] = (struct program_page){at, page_entry(at, false)};
}

void *mapped_page(uint64_t address)
{
    uint64_t *entry = page_entry(address, false);
    return entry && *entry ? (void *)(PHYSICAL_BASE + (*entry & ADDRESS_BITS)) : NULL;
}

uint64_t heap_limit(void)
{
    return RP_HEAP_BASE + launch.memory_size / 4 * 3;
}

bool program_may_access(uint64_t address, uint64_t size, bool write)
{
    uint64_t start = write ? launch.data_start : RP_PROGRAM_BASE;
    uint64_t end = (launch.data_end + PAGE_SIZE - 1) & -PAGE_SIZE;
    struct thread *owner = stack_owner(address);
    if (owner) {
        end = stack_top(owner);
        start = end - RP_STACK_SIZE;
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
