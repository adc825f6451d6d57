// What a round of the search learns from its runs: which steps conflict with another thread's, how
// many of those each thread takes, and which reads have seen which writes.
//
// Tables of fixed size forget on a collision. That costs the search a hint, never a wrong answer.
#include "search/knowledge.h"

#include "calls/bounds.h"
#include "calls/table.h"
#include "kernel/pages.h"

#define WORDS 32768
#define HALF 4
#define WORD 8
#define IS_SPLIT 1 // in a tag
#define MOST_BYTES_A_STEP 64
#define SITE_SLOTS 8192
#define MAX_SITES (SITE_SLOTS / 2)
#define MAX_TRACE 262144
#define PAIR_BITS 65536
#define ALL_MAPPINGS RP_MAPS_END // they count as one region

// Under TCG, one load of a word costs half as much as two of its halves.
typedef uint64_t visit; // a thread's id, and below it a site

// The latest steps at one address. The two readers are different threads.
struct cell {
    uint64_t tag; // of the run and the address
    visit writer, readers[2];
};

struct knowledge known;
bool is_learning;

// A cell stands for a word until a step uses only half of it. Then the upper half gets its own.
static struct cell (*cells)[WORDS];
static uint64_t run; // cells of other runs are empty
static struct site_slot {
    uint32_t key, index; // into known.sites
} *site_slots;
static bool knows_too_little; // in the first run, and when there is no room to know better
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
        cells = allocate(2 * sizeof *cells);
        site_slots = allocate(SITE_SLOTS * sizeof *site_slots);
        make_room(&known);
        make_room(&kept);
    }
    known = (struct knowledge){.sites = known.sites, .trace = known.trace};
    memset(site_slots, 0, SITE_SLOTS * sizeof *site_slots);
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
    run += 1ul << 32;
    knows_too_little = !known.runs++ || known.site_count == MAX_SITES;
    known.trace_length = known.new_pairs = known.decisions = 0;
    known.thread_count = 1;
}

RP_INLINE struct site_slot *slot_of(uint32_t key)
{
    unsigned slot = scramble(key) % SITE_SLOTS;
    while (site_slots[slot].key != key && rp_rarely(site_slots[slot].key != NO_SITE))
        slot = (slot + 1) % SITE_SLOTS;
    return &site_slots[slot];
}

void recall_knowledge(void)
{
    forget_everything();
    copy_knowledge(&known, &kept);
    has_seen_try = kept_has_seen_try;
    for (unsigned index = 0; index < known.site_count; index++)
        *slot_of(known.sites[index].key) = (struct site_slot){known.sites[index].key, index};
}

RP_INLINE bool may_conflict(const struct step *step)
{
    return step->address && (slot_of(step->site)->key == step->site || knows_too_little);
}

INLINED bool step_matters(const struct step *step)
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

RP_INLINE uint32_t site_of(visit visit)
{
    return visit;
}

RP_INLINE bool are_of_one_thread(visit one, visit other)
{
    return !((one ^ other) >> 32);
}

RP_INLINE void note_site(visit own, visit rival, const struct step *step, bool writes)
{
    uint32_t key = site_of(own);
    struct site_slot *slot = slot_of(key);
    if (rp_rarely(slot->key != key)) {
        if (known.site_count == MAX_SITES)
            return;
        known.sites[known.site_count] = (struct site){.key = key, .is_call = !step->hook};
        *slot = (struct site_slot){key, known.site_count++};
        known.last_new_site = known.runs;
        knows_too_little |= known.site_count == MAX_SITES;
    }
    struct site *site = &known.sites[slot->index];
    site->address = step->address;
    site->rival = site_of(rival);
    site->writes |= writes;
    site->reads |= key == step->site ? !step->hook || step->hook & RP_HOOK_READ : !writes;
}

static OUTLINED void note_sites(visit own, const struct step *step, visit earlier, bool it_wrote)
{
    note_site(own, earlier, step, step->writes);
    note_site(earlier, own, step, it_wrote);
}

RP_INLINE void meet(visit own, const struct step *step, visit earlier, bool it_wrote)
{
    if (!are_of_one_thread(own, earlier) && earlier)
        note_sites(own, step, earlier, it_wrote);
}

RP_INLINE struct cell *place_of_word(uint64_t address)
{
    return &cells[0][(address / WORD + scramble(address / WORD / WORDS)) % WORDS];
}

RP_INLINE uint64_t tag_of(uint64_t address)
{
    return run | (uint32_t)(address / WORD / WORDS * 2);
}

RP_INLINE struct cell *word_at(uint64_t address)
{
    struct cell *cell = place_of_word(address);
    if ((cell->tag & ~IS_SPLIT) != tag_of(address))
        *cell = (struct cell){.tag = tag_of(address)};
    return cell;
}

RP_INLINE struct cell *half_of(struct cell *word, uint64_t address)
{
    return word->tag & IS_SPLIT && address & HALF ? word + WORDS : word;
}

RP_INLINE struct cell *half_at(uint64_t address)
{
    struct cell *word = word_at(address);
    if (!(word->tag & IS_SPLIT)) {
        word[WORDS] = *word;
        word->tag |= IS_SPLIT;
    }
    return half_of(word, address);
}

INLINED uint32_t last_writer(uint64_t address)
{
    struct cell *word = place_of_word(address);
    bool is_current = (word->tag & ~IS_SPLIT) == tag_of(address);
    return is_current ? site_of(half_of(word, address)->writer) : NO_SITE;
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

RP_INLINE void note_reader(struct cell *cell, visit own)
{
    if (!are_of_one_thread(cell->readers[0], own))
        cell->readers[1] = cell->readers[0];
    cell->readers[0] = own;
}

RP_INLINE void visit_cell(struct cell *cell, visit own, const struct step *step)
{
    meet(own, step, cell->writer, true);
    if (!step->writes)
        return note_reader(cell, own);
    meet(own, step, cell->readers[0], false);
    meet(own, step, cell->readers[1], false);
    cell->writer = own;
}

static OUTLINED void visit_bytes(visit own, const struct step *step)
{
    uint64_t end = step->address + min(step->size, MOST_BYTES_A_STEP);
    for (uint64_t address = step->address & -HALF; address < end; address += HALF)
        visit_cell(half_at(address), own, step);
}

// Most steps need only one cell.
RP_INLINE void visit_memory(visit own, const struct step *step)
{
    uint64_t address = step->address;
    struct cell *cell;
    if (address % HALF + step->size <= HALF)
        cell = half_at(address);
    else if (step->size != WORD || address % WORD || (cell = word_at(address))->tag & IS_SPLIT)
        return visit_bytes(own, step);
    visit_cell(cell, own, step);
}

// The end of a block, a stack or a mapping conflicts with each thread's last use of any part of it.
static OUTLINED void end_region(visit own, const struct step *step, uint64_t region)
{
    struct cell *cell = word_at(region);
    meet(own, step, cell->readers[0], false);
    meet(own, step, cell->readers[1], false);
    cell->readers[0] = cell->readers[1] = 0;
}

static bool takes_mappings_away(uint32_t call)
{
    return call > LINUX_MMAP && type_of(call)->traits & RUNS_ALONE;
}

RP_INLINE void note_conflicting_step(visit own, const struct step *step)
{
    if (known.trace_length < MAX_TRACE)
        known.trace[known.trace_length++] =
            (struct conflicting_step){step->address, own >> 32, !step->hook};
    known.decisions++;
    if (step->hook && !(step->hook & RP_HOOK_READ))
        return;
    unsigned bit = pair_bit(site_of(own), last_writer(step->address));
    if (rp_rarely(!(pairs[bit / 64] >> bit % 64 & 1))) {
        known.new_pairs++;
        pairs[bit / 64] |= 1ul << bit % 64;
    }
}

void note_join(void)
{
    unjoined--;
}

INLINED void learn(const struct actor *actor, uint32_t hook, struct block block)
{
    const struct step *step = &actor->step;
    uint32_t call = hook ? 0 : step->call;
    visit own = (visit)actor->thread->id << 32 | step->site;
    if (call == RP_SYS_SPAWN) {
        unjoined++;
        if (known.thread_count < RP_MAX_THREADS)
            known.parents[known.thread_count++] = actor->thread->id;
    }
    // What main does before its first thread or after its last join races with nothing.
    if (!step->address || !unjoined || call == RP_SYNC_UNLOCK)
        return;
    if (rp_is_sync(call) && actor->thread->frame->rdx & (RP_TRY | RP_TIMED))
        has_seen_try = true;
    if (may_conflict(step))
        note_conflicting_step(own, step);

    uint64_t region = 0;
    if (step->address >= RP_MAPS_BASE)
        region = ALL_MAPPINGS;
    else if (takes_mappings_away(call))
        end_region(own, step, ALL_MAPPINGS);
    else if (step->address >= RP_HEAP_BASE && settings.checks & CHECK_HEAP)
        region = region_of(step->address, block);
    if (region && region != ALL_MAPPINGS && (call == RP_SYNC_THREAD_EXIT || is_heap_call(call)))
        return end_region(own, step, region);
    if (region)
        note_reader(word_at(region), own);
    visit_memory(own, step);
}
