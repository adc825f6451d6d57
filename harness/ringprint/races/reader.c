// Reads the trace of a replay into the detector of guest/races/, and collects the races.
//
// A recording brings its own kernel, so nothing in a trace is trusted. detector.py loads a copy of
// this library for each trace, and repeats the structures that it reads.
#include <setjmp.h>
#include <stdlib.h>

#include "kernel/uapi.h"
#include "races/detector.h"
#include "races/map.h"
#include "races/pool.h"
#include "races/shadow.h"
#include "races/strands.h"

#define EXPORTED __attribute__((visibility("default")))
#define CHUNK_PAGES 1024
#define LINE_SIZE 64
#define RECENT_LINES 32768
#define SLOT_STRIDE 12517 // so that threads which read the same lines keep them apart
#define GRANULE 16        // blocks and stacks are aligned to this
#define AHEAD 8           // accesses, between the stages of prefetching
#define MOST_ACCESS (UINT32_MAX >> RP_HOOK_SIZE_SHIFT)

// An origin is the number of a stack, with that of an owner above it, or NO_STACK. With
// QUICK_ORIGIN it is the pc of a hook, with the number of a window above it.
#define NO_STACK (1ul << 62)
#define QUICK_ORIGIN (1ul << 63)
#define MAX_OWNERS (1u << 30)

// A heap block, a mapping or a thread's stack.
struct region {
    uint32_t uses, thread;
    uint64_t start, origin;
};

// The frame of another thread's that an access lies in.
struct owner {
    uint64_t base, pc, number;
};

struct frame {
    uint64_t pc;
    struct frame *inner;
};

struct racer {
    uint64_t origin, thread, manner;
    struct owner owner; // all zero for none
};

struct race {
    uint64_t address, variable;
    struct region region; // all zero for none
    struct racer earlier, later;
    struct race *next;
};

EXPORTED struct {
    uint64_t accesses, threads;
    bool reads_code;
} tally;

static jmp_buf on_failure;
static const char *failure;
static void **chunk;
static unsigned pages_left;

static uint64_t code_end, *bounds; // where global variables start and end, in order
static size_t bound_count;
static struct strand *strand;
static uint64_t owner_bits, owner_count, access_count, regions_version;
static struct map regions, owners, stacks, sites;
static struct race *races, **races_end = &races;

void pass_limit(const char *text)
{
    failure = text;
    longjmp(on_failure, 1);
}

static void require(bool makes_sense)
{
    if (rp_rarely(!makes_sense))
        pass_limit("");
}

// A chunk's first page links it to the one before.
void *take_page(void)
{
    if (!pages_left) {
        void **fresh = calloc(1 + CHUNK_PAGES, PAGE_SIZE);
        if (!fresh)
            pass_limit("the history of the run's accesses does not fit in this machine's memory");
        *fresh = chunk;
        chunk = fresh;
        pages_left = CHUNK_PAGES;
    }
    return (char *)chunk + (1 + CHUNK_PAGES - pages_left--) * PAGE_SIZE;
}

// Races between the same two origins are alike if this is the same.
static uint64_t variable_at(uint64_t address)
{
    const struct region *region = value_in(&regions, address / GRANULE);
    if (region)
        return region->origin == NO_STACK ? address : region->origin | NO_STACK;
    size_t low = 0, high = bound_count;
    while (low < high)
        if (bounds[(low + high) / 2] <= address)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low + (address >= RP_HEAP_BASE);
}

static struct racer racer_of(const struct access *access)
{
    const struct owner *owner = value_in(&owners, access->origin >> 32);
    return (struct racer){access->origin, access->thread, access->manner,
                          owner ? *owner : (struct owner){0}};
}

static uint64_t without_window(uint64_t origin)
{
    return origin & QUICK_ORIGIN ? QUICK_ORIGIN | (uint32_t)origin : origin;
}

static void collect(uint64_t address, const struct access *earlier, const struct access *later)
{
    static uint64_t collected[1 << CACHE_BITS][3];
    static struct {
        uint64_t address, version, variable;
    } latest; // an access often races with several
    if (latest.address != address || latest.version != regions_version)
        latest = (typeof(latest)){address, regions_version, variable_at(address)};
    uint64_t key[3] = {1 + latest.variable, without_window(earlier->origin),
                       without_window(later->origin)};
    uint64_t *known = collected[cache_index(key[0] + (key[1] << 16) + (key[2] << 36) + key[2])];
    if (!memcmp(known, key, sizeof key))
        return;
    memcpy(known, key, sizeof key);
    struct race *race = *races_end = take_bytes(sizeof *race);
    const struct region *region = value_in(&regions, address / GRANULE);
    *race = (struct race){address,           latest.variable, region ? *region : (struct region){0},
                          racer_of(earlier), racer_of(later), NULL};
    races_end = &race->next;
}

static void drop_region(void *region, uint64_t key)
{
    (void)key;
    if (!--((struct region *)region)->uses)
        give_bytes(region, sizeof(struct region));
}

static void note_region(uint64_t start, uint64_t size, uint64_t origin)
{
    require(start < RP_USER_END && size <= RP_USER_END);
    struct region *region = take_bytes(sizeof *region);
    *region = (struct region){1, strand->id, start, origin};
    fill_range(&regions, start / GRANULE, (start + size + GRANULE - 1) / GRANULE, region,
               drop_region);
    drop_region(region, 0);
    regions_version++;
}

static void note_owner(uint64_t base, uint64_t pc)
{
    static struct owner recent[1 << CACHE_BITS];
    struct owner *owner = &recent[cache_index(base + (pc << 32))];
    if (!owner->number || owner->base != base || owner->pc != pc) {
        require(++owner_count < MAX_OWNERS);
        *owner = (struct owner){base, pc, owner_count};
        *place_in(&owners, owner_count) = memcpy(take_bytes(sizeof *owner), owner, sizeof *owner);
    }
    owner_bits = owner->number << 32;
}

static void note_frame(uint32_t stack, uint64_t pc)
{
    struct frame **outermost = (struct frame **)place_in(&stacks, stack);
    struct frame *frame = take_bytes(sizeof *frame);
    *frame = (struct frame){pc, *outermost};
    *outermost = frame;
}

static uint64_t quick_origin(uint32_t pc)
{
    return QUICK_ORIGIN | access_count / WINDOW_ACCESSES << 32 | pc;
}

// Whether the thread has made such an access to these bytes since its last release. Whatever races
// with this one then races with that one too.
RP_INLINE bool is_repeated(uint64_t address, uint32_t hook)
{
    static struct line {
        uint64_t key, era, touched[2]; // a bit for each byte: in any way, and by a write
    } lines[RECENT_LINES];
    uint64_t size = hook >> RP_HOOK_SIZE_SHIFT, offset = address % LINE_SIZE;
    if (hook & RP_HOOK_ATOMIC || size - 1 >= LINE_SIZE - offset)
        return false;
    uint64_t key = address / LINE_SIZE * MAX_SLOTS + strand->slot;
    uint64_t era = regions_version << 32 | now_of(strand).time;
    uint64_t bytes = UINT64_MAX >> (LINE_SIZE - size) << offset;
    struct line *line = &lines[(address / LINE_SIZE + strand->slot * SLOT_STRIDE) % RECENT_LINES];
    bool writes = hook & RP_HOOK_WRITE, is_current = line->key == key && line->era == era;
    if (is_current && !(bytes & ~line->touched[writes]))
        return true;
    if (!is_current)
        *line = (struct line){key, era, {0, 0}};
    if (!strand->holds) { // an access under a lock of libc's races with less
        line->touched[0] |= bytes;
        line->touched[writes] |= bytes;
    }
    return false;
}

RP_INLINE void read_access(uint64_t address, uint32_t hook, unsigned place, uint64_t origin)
{
    access_count++;
    if (rp_rarely(address < detector.data_start))
        tally.reads_code |= address < code_end && !(hook & RP_HOOK_FENCE);
    tally.accesses += !is_libc_data(address);
    // A hook may have logged an access that then faults.
    if (address < RP_USER_END && !(origin & QUICK_ORIGIN && is_repeated(address, hook)))
        detect_access(strand, address, hook, place, origin);
}

RP_INLINE uint64_t word_at(const uint8_t *log, size_t index)
{
    uint64_t word;
    memcpy(&word, log + index * sizeof word, sizeof word);
    return word;
}

static void read_log(const uint8_t *log, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        // Where a program uses a large table at random, most of the time goes on cache misses.
        if (index + 3 * AHEAD < count)
            prefetch_histories(word_at(log, index + AHEAD) % RP_USER_END,
                               word_at(log, index + 2 * AHEAD) % RP_USER_END,
                               word_at(log, index + 3 * AHEAD) % RP_USER_END);
        uint64_t word = word_at(log, index);
        uint64_t site = (uintptr_t)*place_in(&sites, word >> LOGGED_ADDRESS_BITS);
        require(site);
        read_access(word % (1ul << LOGGED_ADDRESS_BITS), site >> 32, 0, quick_origin(site));
    }
}

static void read_entry(const struct trace_entry *entry)
{
    uint64_t address = entry->address, value = entry->value, origin = entry->stack;
    switch (entry->kind) {
    case TRACE_ACCESS:
    case TRACE_QUICK:
        require(value <= MOST_ACCESS && entry->operation <= STORES_KEPT);
        origin = entry->kind == TRACE_QUICK ? quick_origin(origin) : origin | owner_bits;
        owner_bits = 0;
        read_access(address, entry->bits | value << RP_HOOK_SIZE_SHIFT, entry->operation, origin);
        return;
    case TRACE_FRAME:
        note_frame(entry->stack, address);
        return;
    case TRACE_OWNER:
        note_owner(address, value);
        return;
    case TRACE_SITE:
        require(address <= UINT32_MAX && value <= UINT32_MAX);
        *place_in(&sites, address / SITE_SPACING) = (void *)(value << 32 | address);
        return;
    case TRACE_THREAD:
        require(value <= UINT32_MAX && (!address || address >= RP_STACKS_BASE + RP_STACK_SIZE));
        strand = strand_with(value);
        tally.threads += !!address;
        if (address)
            note_region(address - RP_STACK_SIZE, RP_STACK_SIZE, NO_STACK);
        break;
    case TRACE_CALL:
        origin = (origin ? origin - 1 : NO_STACK) | owner_bits;
        owner_bits = 0;
        tally.accesses += is_use(entry) && !is_libc_data(address);
        break;
    case TRACE_ALLOCATE:
        note_region(address, value, origin);
        break;
    case TRACE_FREE:
        regions_version++;
        break;
    default:
        require(entry->kind == TRACE_RETURN);
    }
    detect(strand, entry, origin);
}

// `marks` are the end of the code, and the addresses of struct detector. `variables` has to stay.
EXPORTED void start_reading(const uint64_t marks[4], uint64_t *variables, size_t count)
{
    code_end = marks[0];
    detector = (struct detector){marks[1], marks[2], marks[3]};
    on_race = collect;
    bounds = variables;
    bound_count = count;
}

// Returns null, or the limit that the run is past, or "" for a trace that makes no sense.
EXPORTED const char *read_trace(const uint8_t *trace, size_t size)
{
    if (failure || setjmp(on_failure))
        return failure;
    strand = strand ?: strand_with(0);
    struct trace_entry entry;
    for (const uint8_t *next = trace, *end = trace + size; next < end;) {
        require((size_t)(end - next) >= sizeof entry);
        memcpy(&entry, next, sizeof entry);
        next += sizeof entry;
        if (entry.kind != TRACE_LOG) {
            read_entry(&entry);
            continue;
        }
        require(entry.value <= (end - next) / sizeof(uint64_t));
        read_log(next, entry.value);
        next += entry.value * sizeof(uint64_t);
    }
    return NULL;
}

// Hands over the next race that has been found, if there is one.
EXPORTED bool next_race(struct race *into)
{
    struct race *race = races;
    if (!race)
        return false;
    *into = *race;
    races = race->next;
    races_end = races ? races_end : &races;
    give_bytes(race, sizeof *race);
    return true;
}

// Gives a stack's pcs, outermost first, and returns how many.
EXPORTED size_t read_stack(uint32_t stack, uint64_t *pcs, size_t room)
{
    size_t count = 0;
    for (struct frame *frame = value_in(&stacks, stack); frame && count < room;
         frame = frame->inner)
        pcs[count++] = frame->pc;
    return count;
}

EXPORTED void stop_reading(void)
{
    for (void **before; chunk; chunk = before) {
        before = *chunk;
        free(chunk);
    }
}
