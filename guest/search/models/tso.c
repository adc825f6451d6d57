// x86's total store order, with the delay moved from the store to the load.
//
// A store goes to memory at once, and into one log. Each thread sees memory as it was at some point
// of that log, with its own later stores on top. The point only moves forward, and a fence moves it
// to the end. That gives the same outcomes as a store buffer for each thread: a store here stands
// for the moment when it leaves the buffer.
#include "kernel/access.h"
#include "search/models/offer.h"
#include "search/models/rules.h"

#define LOG_SIZE 256
#define GRAIN sizeof(struct value)
#define GRAINS 512

// Stores count from 1. What a run has not written here, it never reads.
static struct entry {
    uint64_t address;
    uint32_t size, thread, passes;
    bool is_atomic;
    struct value before;
} entries[LOG_SIZE];

static RUN_STATE uint64_t now, seen_by_all;
static RUN_TABLE uint64_t seen[RP_MAX_THREADS];
static RUN_TABLE uint64_t latest[GRAINS]; // the last store to any of the grains that share a slot

static uint64_t *latest_at(uint64_t address)
{
    return &latest[scramble(address / GRAIN) % GRAINS];
}

static void settle(void)
{
    seen_by_all = now;
}

static void catch_up(const struct thread *self)
{
    seen[self - threads] = now;
}

static void log_store(const struct thread *self, uint32_t hook, uint64_t address, uint32_t size)
{
    entries[++now % LOG_SIZE] =
        (struct entry){address, size, self->id, 0, hook & RP_HOOK_ATOMIC, value_at(address, size)};
    *latest_at(address) = *latest_at(address + size - 1) = now;
    if (now - seen_by_all > LOG_SIZE)
        seen_by_all++;
}

static bool overlaps(const struct entry *entry, uint64_t address, uint32_t size)
{
    return entry->address < address + size && address < entry->address + entry->size;
}

static struct value undone(const struct entry *entry, struct value value, uint64_t address,
                           uint32_t size)
{
    uint64_t start = max(address, entry->address);
    uint64_t end = min(address + size, entry->address + entry->size);
    for (uint64_t at = start; at < end; at++)
        value.bytes[at - address] = entry->before.bytes[at - entry->address];
    return value;
}

// Offers the values that the bytes have had, back from the store `last`. `points` gets the earliest
// point of the log at which the thread would see each.
static void offer_values(const struct thread *self, uint64_t address, uint32_t size, uint64_t last,
                         uint32_t most, uint64_t *points)
{
    uint64_t point = max(seen[self - threads], seen_by_all);
    offer.count = 1;
    offer.options[0] = (struct option){.value = value_at(address, size)};
    for (uint64_t time = last; time > point; time--) {
        const struct entry *entry = &entries[time % LOG_SIZE];
        if (!overlaps(entry, address, size))
            continue;
        if (entry->thread == self->id) { // a load waits for an own store that has only part of it
            bool covers =
                entry->address <= address && address + size <= entry->address + entry->size;
            point = covers ? point : time;
            break;
        }
        const struct option *after = &offer.options[offer.count - 1];
        struct value before = undone(entry, after->value, address, size);
        if (!entry->is_atomic && is_same_value(&before, &after->value))
            continue; // only the race check could tell an atomic one from the store before it
        if (offer.count == most || entry->passes == MOST_PASSES) {
            point = time;
            break;
        }
        offer.rival = offer.count == 1 ? entry->thread : offer.rival;
        points[offer.count - 1] = time;
        offer.options[offer.count++] = (struct option){
            before, after->stores_passed + (entry->is_atomic && entry->address == address), false};
    }
    points[offer.count - 1] = point;
}

static void load(struct thread *self, uint32_t hook, uint64_t address, uint32_t size)
{
    uint64_t last = max(*latest_at(address), *latest_at(address + size - 1));
    if (last <= max(seen[self - threads], seen_by_all))
        return;
    uint64_t points[MOST_OPTIONS];
    uint32_t most = may_be_weak(self, hook, address) ? MOST_OPTIONS : 1;
    offer_values(self, address, size, last, most, points);
    uint32_t option = take_offer(self, CHOICE_STORE, hook, address);
    seen[self - threads] = points[option];
    while (option--)
        entries[points[option] % LOG_SIZE].passes++;
}

// What takes a locked instruction. A seq_cst load takes none.
static bool is_locked(uint32_t hook, uint64_t address, uint32_t manner)
{
    uint32_t size = size_of_access(hook);
    if (hook & RP_HOOK_ATOMIC && !(manner & RP_MANNER_ASSEMBLY) && (size > 8 || address % size))
        return true;
    if (hook & RP_HOOK_WRITE)
        return hook & RP_HOOK_READ || manner & RP_MANNER_SEQ_CST;
    return manner & RP_MANNER_ASSEMBLY && manner & RP_MANNER_SEQ_CST;
}

static void access(struct thread *self, uint32_t hook, uint64_t address)
{
    uint32_t size = size_of_access(hook);
    bool is_too_wide = size > sizeof(struct value);
    if (hook & RP_HOOK_WRITE && is_too_wide)
        settle();
    else if (hook & RP_HOOK_WRITE && (!(hook & RP_HOOK_COMPARE) || will_swap(self, hook, address)))
        log_store(self, hook, address, size);
    if (is_too_wide || is_locked(hook, address, self->block->manner))
        catch_up(self);
    else if (hook & RP_HOOK_READ)
        load(self, hook, address, size);
}

static void fence(struct thread *self, uint32_t hook)
{
    (void)hook;
    if (self->block->manner & RP_MANNER_SEQ_CST)
        catch_up(self);
}

static void pass_call(struct thread *self, const struct kernel_call *call)
{
    (void)call;
    catch_up(self);
}

static void start(struct thread *self, struct thread *child)
{
    (void)self;
    catch_up(child);
}

const struct rules tso_rules = {
    .access = access,
    .fence = fence,
    .before_call = pass_call,
    .start = start,
    .after_call = pass_call,
    .settle = settle,
};
