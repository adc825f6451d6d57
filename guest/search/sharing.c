// The answer only chooses what a story tells, so the tables may forget.
#include "search/sharing.h"

#include "kernel/paging.h"

#define CELL_SIZE 4
#define CELLS 32768
#define MOST_BYTES 4096 // of a block that is freed

struct touch {
    uint32_t thread, when; // which is never 0
};

static struct cell {
    uint64_t number;
    struct touch write, reads[2]; // the latest two threads to read
    bool is_shared;
} *cells;

static struct life {
    struct touch start, join;
} lives[RP_MAX_THREADS];

static uint32_t now;

static struct life *life_of(uint64_t id)
{
    return &lives[id % RP_MAX_THREADS];
}

static bool is_handed_on(struct touch earlier, struct touch later)
{
    struct touch join = life_of(earlier.thread)->join;
    for (uint32_t below = UINT32_MAX; later.when && later.when < below;) {
        if (later.thread == earlier.thread && earlier.when <= later.when)
            return true;
        if (later.thread == join.thread && join.when && join.when <= later.when)
            return true;
        below = later.when;
        later = life_of(later.thread)->start;
    }
    return !earlier.when;
}

static struct cell *cell_at(uint64_t number)
{
    return &cells[scramble(number) % CELLS];
}

static void visit(uint64_t number, struct touch own, bool writes)
{
    struct cell *cell = cell_at(number);
    if (cell->is_shared)
        return;
    if (cell->number != number)
        *cell = (struct cell){.number = number};
    cell->is_shared =
        !is_handed_on(cell->write, own) ||
        (writes && !(is_handed_on(cell->reads[0], own) && is_handed_on(cell->reads[1], own)));
    if (writes) {
        cell->write = own;
        return;
    }
    if (cell->reads[0].thread != own.thread)
        cell->reads[1] = cell->reads[0];
    cell->reads[0] = own;
}

void note_sharing(const struct thread *thread)
{
    const struct step *step = &actor_of(thread)->step;
    struct touch own = {thread->id, ++now};
    cells = cells ?: allocate(CELLS * sizeof *cells);
    if (step->call == RP_SYNC_START)
        life_of(thread->frame->rdi)->start = own;
    if (step->call == RP_SYNC_JOIN)
        life_of(thread->frame->rdi)->join = own;
    if ((!step->hook && step->call != RP_SYS_FREE) || step->is_hidden)
        return;
    for (uint64_t at = 0; at < min(step->size, MOST_BYTES); at += CELL_SIZE)
        visit((step->address + at) / CELL_SIZE, own, step->writes);
}

bool was_shared(uint64_t address, uint64_t size)
{
    for (uint64_t at = 0; cells && at < min(size, MOST_BYTES); at += CELL_SIZE) {
        const struct cell *cell = cell_at((address + at) / CELL_SIZE);
        if (cell->is_shared && cell->number == (address + at) / CELL_SIZE)
            return true;
    }
    return false;
}
