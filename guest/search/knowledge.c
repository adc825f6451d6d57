// What a round of the search learns from its runs: which steps conflict with another thread's, how
// many of those each thread takes, and which reads have seen which writes.
//
// Tables of fixed size forget on a collision. That costs the search a hint, never a wrong answer.
#include "search/knowledge.h"

#include "calls/bounds.h"
#include "calls/table.h"
#include "kernel/paging.h"

#define CELLS 65536
#define CELL_SIZE 4
#define MOST_CELLS_A_STEP 16
#define SITE_SLOTS 8192
#define MAX_SITES (SITE_SLOTS / 2)
#define MAX_TRACE 262144
#define PAIR_BITS 65536
#define ALL_MAPPINGS RP_MAPS_END // they count as one region

struct visit {
    uint32_t thread, site;
};

// The latest steps at one address. The two readers are different threads.
struct cell {
    uint32_t tag, run;
    struct visit writer, readers[2];
};

struct knowledge known;
bool is_learning;

static struct cell *cells;
static uint32_t run;                    // cells of other runs are empty
static uint16_t site_slots[SITE_SLOTS]; // an index into known.sites, plus 1
static uint64_t pairs[PAIR_BITS / 64];
static bool has_seen_try;
static struct knowledge kept;
static bool kept_has_seen_try;
static RUN_STATE unsigned unjoined;

static void make_room(struct knowledge *knowledge)
{
    knowledge->sites = allocate(MAX_SITES * sizeof *knowledge->sites);
    knowledge->trace = allocate(MAX_TRACE * sizeof *knowledge->trace);
}

void forget_everything(void)
{
    if (!cells) {
        cells = allocate(CELLS * sizeof *cells);
        make_room(&known);
        make_room(&kept);
    }
    known = (struct knowledge){.sites = known.sites, .trace = known.trace};
    memset(site_slots, 0, sizeof site_slots);
    memset(pairs, 0, sizeof pairs);
    has_seen_try = false;
}

static void copy_knowledge(struct knowledge *to, const struct knowledge *from)
{
    struct site *sites = memcpy(to->sites, from->sites, from->site_count * sizeof *sites);
    struct conflicting_step *trace =
        memcpy(to->trace, from->trace, from->trace_length * sizeof *trace);
    *to = *from;
    to->sites = sites;
    to->trace = trace;
}

void keep_knowledge(void)
{
    copy_knowledge(&kept, &known);
    kept_has_seen_try = has_seen_try;
}

void begin_learning(void)
{
    if (!is_learning)
        return;
    run++;
    known.runs++;
    known.trace_length = known.new_pairs = known.decisions = 0;
    known.thread_count = 1;
}

static uint16_t *slot_of(uint32_t key)
{
    unsigned slot = scramble(key) % SITE_SLOTS;
    while (site_slots[slot] && known.sites[site_slots[slot] - 1].key != key)
        slot = (slot + 1) % SITE_SLOTS;
    return &site_slots[slot];
}

void recall_knowledge(void)
{
    forget_everything();
    copy_knowledge(&known, &kept);
    has_seen_try = kept_has_seen_try;
    for (unsigned index = 0; index < known.site_count; index++)
        *slot_of(known.sites[index].key) = index + 1;
}

// In the first run every access may matter, and so it may when there is no room to know better.
static bool may_conflict(const struct step *step)
{
    return step->address &&
           (known.runs == 1 || known.site_count == MAX_SITES || *slot_of(step->site));
}

bool step_matters(const struct step *step)
{
    if (step->is_hidden)
        return false;
    if (step->hook & RP_HOOK_FENCE && settings.memory_model == MODEL_C11)
        return step->hook & RP_HOOK_ACQUIRE && step->hook & RP_HOOK_RELEASE; // seq_cst has an order
    switch (step->call) {
    case RP_SYS_EXIT:
    case RP_SYS_YIELD:
    case RP_SYS_SLEEP:
        return true;
    case RP_SYNC_UNLOCK: // a delay before it shows only to a thread that would not wait
        return has_seen_try;
    default:
        return may_conflict(step);
    }
}

static void note_site(struct visit own, struct visit rival, const struct step *step, bool writes)
{
    uint16_t *slot = slot_of(own.site);
    if (!*slot) {
        if (known.site_count == MAX_SITES)
            return;
        known.sites[known.site_count] = (struct site){.key = own.site, .is_call = !step->hook};
        *slot = ++known.site_count;
    }
    struct site *site = &known.sites[*slot - 1];
    site->address = step->address;
    site->rival = rival.site;
    site->writes |= writes;
    site->reads |= own.site == step->site ? !step->hook || step->hook & RP_HOOK_READ : !writes;
}

static void meet(struct visit own, const struct step *step, struct visit earlier, bool it_wrote)
{
    if (earlier.site == NO_SITE || earlier.thread == own.thread)
        return;
    note_site(own, earlier, step, step->writes);
    note_site(earlier, own, step, it_wrote);
}

static struct cell *cell_at(uint64_t address)
{
    uint64_t number = address / CELL_SIZE;
    uint32_t tag = number / CELLS;
    struct cell *cell = &cells[(number + scramble(tag)) % CELLS];
    if (cell->run != run || cell->tag != tag)
        *cell = (struct cell){.tag = tag, .run = run};
    return cell;
}

uint32_t last_writer(uint64_t address)
{
    return cell_at(address)->writer.site;
}

static unsigned pair_bit(uint32_t read, uint32_t write)
{
    return scramble(scramble(read) ^ write) % PAIR_BITS;
}

bool has_seen_pair(uint32_t read, uint32_t write)
{
    unsigned bit = pair_bit(read, write);
    return pairs[bit / 64] >> bit % 64 & 1;
}

static void visit_cell(struct cell *cell, struct visit own, const struct step *step)
{
    meet(own, step, cell->writer, true);
    if (step->writes) {
        meet(own, step, cell->readers[0], false);
        meet(own, step, cell->readers[1], false);
        cell->writer = own;
        return;
    }
    if (cell->readers[0].thread != own.thread)
        cell->readers[1] = cell->readers[0];
    cell->readers[0] = own;
}

// The end of a block, a stack or a mapping conflicts with each thread's last use of any part of it.
static OUTLINED void visit_region(struct visit own, const struct step *step, uint64_t region,
                                  bool ends)
{
    struct cell *cell = cell_at(region);
    if (ends) {
        meet(own, step, cell->readers[0], false);
        meet(own, step, cell->readers[1], false);
        cell->readers[0] = cell->readers[1] = (struct visit){0};
    } else {
        visit_cell(cell, own, &(struct step){0});
    }
}

static bool takes_mappings_away(const struct step *step)
{
    return step->call > LINUX_MMAP && type_of(step->call)->traits & RUNS_ALONE;
}

static void note_conflicting_step(struct visit own, const struct step *step)
{
    if (known.trace_length < MAX_TRACE)
        known.trace[known.trace_length++] =
            (struct conflicting_step){step->address, own.thread, !step->hook};
    known.decisions++;
    if (step->hook && !(step->hook & RP_HOOK_READ))
        return;
    uint32_t writer = last_writer(step->address);
    unsigned bit = pair_bit(own.site, writer);
    known.new_pairs += !has_seen_pair(own.site, writer);
    pairs[bit / 64] |= 1ul << bit % 64;
}

void note_join(void)
{
    unjoined--;
}

void learn(const struct actor *actor)
{
    const struct step *step = &actor->step;
    struct visit own = {actor->thread->id, step->site};
    if (step->call == RP_SYS_SPAWN) {
        unjoined++;
        if (known.thread_count < RP_MAX_THREADS)
            known.parents[known.thread_count++] = own.thread;
    }
    // What main does before its first thread or after its last join races with nothing.
    if (!step->address || !unjoined || step->call == RP_SYNC_UNLOCK)
        return;
    if (rp_is_sync(step->call) && actor->thread->frame->rdx & (RP_TRY | RP_TIMED))
        has_seen_try = true;
    if (may_conflict(step))
        note_conflicting_step(own, step);
    if (step->address >= RP_MAPS_BASE || takes_mappings_away(step)) {
        visit_region(own, step, ALL_MAPPINGS, step->address < RP_MAPS_BASE);
    } else if (step->address >= RP_HEAP_BASE && is_checking(CHECK_HEAP)) {
        uint64_t region = region_of(step->address);
        bool ends = step->call == RP_SYNC_THREAD_EXIT || is_heap_call(step->call);
        if (region)
            visit_region(own, step, region, ends);
        if (region && ends)
            return;
    }
    uint64_t end = step->address + min(step->size, MOST_CELLS_A_STEP * CELL_SIZE);
    for (uint64_t address = step->address & -CELL_SIZE; address < end; address += CELL_SIZE)
        visit_cell(cell_at(address), own, step);
}
