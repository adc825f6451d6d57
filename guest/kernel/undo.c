// Copy-on-write, for going back to a mark.
#include "kernel/undo.h"

#include "kernel/launch.h"
#include "kernel/page_table.h"
#include "kernel/pages.h"

#define MOST_MARKS 2
#define WORDS (PAGE_SIZE / 8)
#define CR0_WRITE_PROTECT 0x10000ul

extern char run_tables[], run_tables_end[];

static struct table {
    struct table *next;
    char *start, *end;
} *tables;

// A page stays saved and writable from run to run: that costs less than a fault in each.
static struct saved {
    uint64_t *page;
    const uint64_t *copy; // null for zeros
} *saved;
static size_t saved_count, saved_before_mark;
static uint8_t marks, *saved_under; // by physical page: how many marks there were when it was saved
static bool has_saved_entries;

// Splits a large page. Null if nothing is mapped there.
static uint64_t *own_entry(uint64_t address)
{
    uint64_t *table = page_map;
    for (unsigned shift = 39; shift > 12; shift -= 9) {
        uint64_t *entry = &table[address >> shift & 511];
        if (!*entry)
            return NULL;
        if (*entry & LARGE) {
            uint64_t *pieces = allocate(PAGE_SIZE);
            for (unsigned index = 0; index < WORDS; index++)
                pieces[index] = (*entry & ~LARGE) + index * PAGE_SIZE;
            *entry = ((uint64_t)pieces - PHYSICAL_BASE) | WRITABLE | PRESENT;
        }
        table = target_of(*entry);
    }
    return &table[address >> 12 & 511];
}

static void protect(uint64_t *entry)
{
    *entry = (*entry & ~WRITABLE) | IS_COVERED;
}

static void protect_range(const char *start, const char *end)
{
    for (; start < end; start += PAGE_SIZE)
        protect(own_entry((uint64_t)start));
}

static void protect_program(uint64_t *table, unsigned levels_below)
{
    for (uint64_t *entry = table; entry < table + WORDS; entry++) {
        if (!(*entry & FOR_PROGRAM) || !(*entry & WRITABLE))
            continue;
        if (levels_below)
            protect_program(target_of(*entry), levels_below - 1);
        else
            protect(entry);
    }
}

void *allocate_run_table(size_t size)
{
    struct table *table = allocate(PAGE_SIZE + size);
    table->start = (char *)table + PAGE_SIZE;
    table->end = table->start + size;
    table->next = __atomic_exchange_n(&tables, table, __ATOMIC_RELAXED);
    if (marks) {
        protect_range(table->start, table->end);
        flush_tlb();
    }
    return table->start;
}

void mark_pages(void)
{
    if (marks == MOST_MARKS)
        panic("there is no room for mark #", marks + 1);
    if (!marks++) {
        saved = allocate(MOST_MARKS * launch.memory_size / PAGE_SIZE * sizeof *saved);
        saved_under = allocate(launch.memory_size / PAGE_SIZE);
        // From here on, the kernel could not write permits. One CPU needs none.
        uint64_t control;
        __asm__ volatile("mov %%cr0, %0" : "=r"(control));
        __asm__ volatile("mov %0, %%cr0" : : "r"(control | CR0_WRITE_PROTECT) : "memory");
    }
    saved_before_mark = saved_count;
    has_saved_entries = false;
    protect_program(target_of(page_map[0]), 2);
    protect_range(run_tables, run_tables_end);
    for (const struct table *table = tables; table; table = table->next)
        protect_range(table->start, table->end);
    for (size_t index = 0; taken_page(index); index++)
        protect(own_entry((uint64_t)taken_page(index)));
    flush_tlb();
}

static bool is_blank(const uint64_t *page)
{
    uint64_t bits = 0;
#pragma clang loop unroll_count(32)
    for (unsigned word = 0; word < WORDS; word++)
        bits |= page[word];
    return !bits;
}

// Under TCG, a loop's branch costs more than its store.
static uint64_t *copy_page(uint64_t *page, const uint64_t *from)
{
    if (from) {
#pragma clang loop unroll_count(32)
        for (unsigned word = 0; word < WORDS; word++)
            page[word] = from[word];
    } else {
#pragma clang loop unroll_count(32)
        for (unsigned word = 0; word < WORDS; word++)
            page[word] = 0;
    }
    return page;
}

static void save(uint64_t *page)
{
    uint8_t *under = &saved_under[((uint64_t)page - PHYSICAL_BASE) / PAGE_SIZE];
    if (*under == marks)
        return;
    *under = marks;
    saved[saved_count++] =
        (struct saved){page, is_blank(page) ? NULL : copy_page(allocate(PAGE_SIZE), page)};
}

void restore_pages(void)
{
    for (size_t index = saved_count; index > saved_before_mark; index--)
        copy_page(saved[index - 1].page, saved[index - 1].copy);
    if (has_saved_entries)
        flush_tlb();
}

uint64_t write_right(void)
{
    return marks ? IS_COVERED : IS_COVERED | WRITABLE;
}

void preserve_entry(const uint64_t *entry)
{
    if (!marks)
        return;
    save((uint64_t *)((uint64_t)entry & -PAGE_SIZE));
    has_saved_entries = true;
}

// The fault itself has taken the old entry out of the TLB.
bool allow_write(uint64_t address, bool by_program)
{
    uint64_t needed = IS_COVERED | (by_program ? FOR_PROGRAM : 0);
    uint64_t *entry = marks ? own_entry(address) : NULL;
    if (!entry || needed & ~*entry)
        return false;
    save(target_of(*entry));
    *entry |= WRITABLE;
    return true;
}
