// Runs the program from its start as often as the search likes, and judges how each run ends.
//
// A run must go exactly as it would after a fresh boot, since that is how a failure is recorded.
#include "search.h"

#define DIRTY 0x40

extern char run_state[], run_state_end[];

struct search search;

static struct page {
    uint64_t address;
    const uint64_t *entry; // in the page table
} *pages;
static size_t page_count;

static char *first_state, *first_image, *expected_output;
static void *return_point[5];
static struct result result;
static RUN_STATE uint64_t output_size;
static RUN_STATE bool has_wrong_output;

void note_program_page(uint64_t address, const uint64_t *entry)
{
    pages[page_count++] = (struct page){address & -PAGE_SIZE, entry};
}

void load_search(void)
{
    uint16_t key = rp_file_find("opt/ringprint/search");
    if (!key)
        return;
    is_searching = true;
    pages = allocate(launch.memory_size / PAGE_SIZE * sizeof *pages);
    rp_file_read(key, 0, &search, sizeof search);
    if (search.output_size != ANY_OUTPUT && search.output_size) {
        expected_output = allocate(search.output_size);
        rp_file_read(key, sizeof search, expected_output, search.output_size);
    }
}

void prepare_reruns(void)
{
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
static void reset(void)
{
    for (const struct page *page = pages; page < pages + page_count; page++) {
        uint64_t offset = page->address - RP_PROGRAM_BASE;
        if (*page->entry & DIRTY)
            restore_page((uint64_t *)page->address,
                         offset < launch.image_size ? (uint64_t *)(first_image + offset) : NULL);
    }
    memcpy(run_state, first_state, run_state_end - run_state);
    forget_objects();
    __asm__ volatile("fninit"); // a fault may have left values on the x87 stack
}

__attribute__((noinline)) struct result run_program(guide *guide, watcher *watcher)
{
    reset();
    begin_learning();
    direct_run(guide, watcher);
    if (!__builtin_setjmp(return_point))
        run_idle(&cpus[0]);
    return result;
}

void compare_output(uint64_t descriptor, const char *bytes, size_t size)
{
    if (descriptor != 1 || search.output_size == ANY_OUTPUT)
        return;
    for (size_t at = 0; at < size && !has_wrong_output; at++, output_size++)
        has_wrong_output =
            output_size == search.output_size || expected_output[output_size] != bytes[at];
}

// Neither the order of the waiters counts, nor how many wait at one place, nor who waits to join.
static uint32_t deadlock_place(void)
{
    uint64_t places[2] = {0, 0};
    for (const struct thread *thread = threads; thread < threads + thread_slots; thread++) {
        uint64_t hash = scramble(scramble(thread->pc));
        if (thread->state == THREAD_BLOCKED)
            places[!thread->awaited_object] |= 1ul << hash % 64 | 1ul << hash / 64 % 64;
    }
    return scramble(places[0] ?: places[1]);
}

void end_searched_run(const struct thread *subject, enum outcome outcome, uint64_t status,
                      enum cause cause)
{
    result = (struct result){{outcome, cause, status, false, 0}, true, seeded_steps()};
    if (outcome == OUTCOME_DEADLOCK) {
        result.symptom.place = deadlock_place();
    } else if (outcome != OUTCOME_EXIT) {
        result.symptom.place = outcome == OUTCOME_TIMEOUT ? 0 : subject->pc;
    } else if (status == search.good_status) {
        result.has_failed = result.symptom.has_wrong_output =
            search.output_size != ANY_OUTPUT &&
            (has_wrong_output || output_size != search.output_size);
    }
    __builtin_longjmp(return_point, 1);
}
