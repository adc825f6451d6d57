// After a rewind, a run must go exactly as it would after a fresh boot. So every variable that a
// run changes and depends on is marked RUN_STATE, or is set anew when a run first uses it.
#include "kernel/rewind.h"

#include "kernel/launch.h"
#include "kernel/objects.h"
#include "kernel/paging.h"

extern char run_state[], run_state_end[];

static char *first_state, *first_image;

void prepare_rewind(void)
{
    track_program_pages();
    track_objects();
    first_state = memcpy(allocate(run_state_end - run_state), run_state, run_state_end - run_state);
    first_image = memcpy(allocate(launch.image_size), (void *)RP_PROGRAM_BASE, launch.image_size);
}

// Under TCG, a loop's branch costs more than its store.
static void restore_page(uint64_t *page, const uint64_t *first)
{
    if (first) {
#pragma clang loop unroll_count(32)
        for (unsigned word = 0; word < PAGE_SIZE / 8; word++)
            page[word] = first[word];
    } else {
#pragma clang loop unroll_count(32)
        for (unsigned word = 0; word < PAGE_SIZE / 8; word++)
            page[word] = 0;
    }
}

// Dirty bits stay set: clearing them would take a flush of the TLB, which costs more than it saves.
void rewind_run(void)
{
    for (size_t index = 0; index < program_page_count; index++) {
        const struct program_page *page = &program_pages[index];
        uint64_t offset = page->address - RP_PROGRAM_BASE;
        if (is_dirty(page))
            restore_page((uint64_t *)page->address,
                         offset < launch.image_size ? (uint64_t *)(first_image + offset) : NULL);
    }
    for (const struct region *region = regions; region < regions + region_count; region++)
        drop_pages(region->start, region->end);
    refresh_tlb(&cpus[0].paging_version);
    memcpy(run_state, first_state, run_state_end - run_state);
    forget_objects();
    __asm__ volatile("fninit"); // a fault may have left values on the x87 stack
}
