// Hands out physical memory: for good, or as pages and cells that a run may give back.
#include "kernel/pages.h"

#include "kernel/launch.h"

#define FIRST_FREE 0x400000ul
#define FIRMWARE_ROOM (1ul << 20) // at the top of memory, which may not be zero
#define SLOTS (PAGE_SIZE / sizeof(void *))

static uint64_t next_free = FIRST_FREE;

// Every page that any run has taken, of which this run has had the first `pool_used`.
static void **pool;
static size_t pool_size;
static bool pool_lock;
static RUN_STATE size_t pool_used;
static RUN_STATE void **spare_pages, **spare_cells;

void *allocate(size_t size)
{
    size = (size + PAGE_SIZE - 1) & -PAGE_SIZE;
    uint64_t start = __atomic_fetch_add(&next_free, size, __ATOMIC_RELAXED);
    if (start + size > launch.memory_size - FIRMWARE_ROOM)
        rp_fail(RP_MESSAGE_LIMIT, "the guest ran out of memory: raise machine.memory", 0);
    return (void *)(PHYSICAL_BASE + start);
}

void *take_page(void)
{
    rp_spin_lock(&pool_lock);
    void **page = spare_pages;
    bool is_fresh = !page && pool_used == pool_size;
    if (is_fresh) {
        pool = pool ?: allocate(launch.memory_size / PAGE_SIZE * sizeof *pool);
        pool[pool_size++] = allocate(PAGE_SIZE);
    }
    if (page)
        spare_pages = *page;
    else
        page = pool[pool_used++];
    rp_spin_unlock(&pool_lock);
    return is_fresh ? page : memset(page, 0, PAGE_SIZE);
}

void give_page(void *page)
{
    rp_spin_lock(&pool_lock);
    *(void **)page = spare_pages;
    spare_pages = page;
    rp_spin_unlock(&pool_lock);
}

void *taken_page(size_t index)
{
    return index < pool_used ? pool[index] : NULL;
}

void *take_cell(void)
{
    if (!spare_cells) {
        char *page = take_page();
        for (size_t at = 0; at + MOST_IN_CELL <= PAGE_SIZE; at += MOST_IN_CELL)
            give_cell(page + at);
    }
    void **cell = spare_cells;
    spare_cells = *cell;
    return memset(cell, 0, MOST_IN_CELL);
}

void give_cell(void *cell)
{
    *(void **)cell = spare_cells;
    spare_cells = cell;
}

static void *filled(void *slot, bool create)
{
    void **page = slot;
    if (!*page && create)
        *page = take_page();
    return *page;
}

uint8_t *stored_page(struct store *store, uint64_t offset, bool create)
{
    uint64_t index = offset / PAGE_SIZE;
    uint8_t ***tables = filled(&store->tables, create);
    uint8_t **table = tables ? filled(&tables[index / SLOTS], create) : NULL;
    return table ? filled(&table[index % SLOTS], create) : NULL;
}

// A page that may be mapped has to stay, so it is only zeroed.
void clear_store(struct store *store, uint64_t from)
{
    for (size_t upper = from / PAGE_SIZE / SLOTS; store->tables && upper < SLOTS; upper++) {
        uint8_t **table = store->tables[upper];
        for (size_t lower = 0; table && lower < SLOTS; lower++) {
            uint64_t start = (upper * SLOTS + lower) * PAGE_SIZE, kept = max(from, start) - start;
            if (!table[lower] || kept >= PAGE_SIZE)
                continue;
            if (kept || store->mappings) {
                memset(table[lower] + kept, 0, PAGE_SIZE - kept);
            } else {
                give_page(table[lower]);
                table[lower] = NULL;
            }
        }
        if (table && !from && !store->mappings)
            give_page(table);
    }
    if (store->tables && !from && !store->mappings) {
        give_page(store->tables);
        store->tables = NULL;
    }
}
