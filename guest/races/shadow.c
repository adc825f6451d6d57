// Holds each access against the history of its words, and adds it. A history keeps every access
// that no later one stands for, so no race is missed for want of room.
#include "races/shadow.h"

#include "races/map.h"
#include "races/order.h"
#include "races/pool.h"

#define WORD 8
#define UNSHARED_CHANGES 1024 // a short run would gain less by sharing than that costs

void (*on_race)(uint64_t address, const struct access *earlier, const struct access *later);

static RUN_STATE struct map histories; // by word
static RUN_STATE uint64_t change_count;
// A sweep over an array makes the same change to every word. A clock only grows, so a change that
// found no race would find none again.
static RUN_STATE struct change {
    struct access *before, *after;
    uint64_t stamp, origin; // of the access
    const struct held_lock *holds;
} changes[1 << CACHE_BITS];

RP_INLINE struct access *share(struct access *history)
{
    if (history)
        history->uses++;
    return history;
}

RP_INLINE void unshare(struct access *history)
{
    while (history && !--history->uses) {
        struct access *earlier = history->earlier;
        give_bytes(history, sizeof *history);
        history = earlier;
    }
}

static bool holds(const struct held_lock *list, uint64_t address)
{
    while (list && list->address != address)
        list = list->earlier;
    return list;
}

static bool share_a_lock(const struct held_lock *some, const struct held_lock *others)
{
    while (some && !holds(others, some->address))
        some = some->earlier;
    return some;
}

static bool holds_all(const struct held_lock *list, const struct held_lock *wanted)
{
    while (wanted && holds(list, wanted->address))
        wanted = wanted->earlier;
    return !wanted;
}

RP_INLINE bool conflict(const struct access *a, const struct access *b)
{
    unsigned both = a->manner & b->manner, either = a->manner | b->manner;
    return (a->bytes & b->bytes) && (either & MANNER_WRITES) && !(both & MANNER_ATOMIC) &&
           !share_a_lock(a->holds, b->holds);
}

// Whether all that conflicts with `old` conflicts with `new`.
RP_INLINE bool stands_for(const struct access *new, const struct access *old)
{
    unsigned only_old = (old->bytes & ~new->bytes) | (old->manner & ~new->manner & MANNER_WRITES) |
                        (new->manner & ~old->manner & MANNER_ATOMIC);
    return !only_old && holds_all(old->holds, new->holds);
}

RP_INLINE struct change *change_for(const struct access *before, const struct access *new)
{
    return &changes[cache_index(((uintptr_t)before << 24) ^ (new->origin << 4) ^ new->stamp >> 20)];
}

RP_INLINE bool is_known(const struct change *change, const struct access *before,
                        const struct access *new)
{
    return !(((uintptr_t)change->before ^ (uintptr_t)before) | (change->stamp ^ new->stamp) |
             (change->origin ^ new->origin) | ((uintptr_t)change->holds ^ (uintptr_t)new->holds));
}

static void remember(struct access *before, const struct access *new, struct access *after)
{
    struct change *change = change_for(before, new), old = *change;
    *change = (struct change){share(before), share(after), new->stamp, new->origin, new->holds};
    unshare(old.before);
    unshare(old.after);
}

static OUTLINED void report(uint64_t word, const struct access *old, const struct access *new)
{
    on_race(word * WORD + __builtin_ctz(old->bytes & new->bytes), old, new);
}

RP_INLINE struct access *copy_of(const struct access *access)
{
    struct access *copy = take_bytes(sizeof *copy);
    *copy = *access;
    copy->uses = 1;
    return copy;
}

// Words whose histories have come to be alike share one again.
static struct access *in_front_of(struct access *rest, const struct access *new)
{
    const struct change *change = change_for(rest, new);
    if (is_known(change, rest, new))
        return share(change->after);
    struct access *after = copy_of(new);
    after->earlier = share(rest);
    remember(rest, new, after);
    return after;
}

// Copies the accesses before `rest` that are to stay.
static struct access *in_front_of_some(const struct access *old, struct access *rest,
                                       const struct access *new, const struct clock *clock)
{
    struct access *after = copy_of(new), *last = after;
    for (; old != rest; old = old->earlier)
        if (!knows(clock, old->moment) || !stands_for(new, old))
            last = last->earlier = copy_of(old);
    last->earlier = share(rest);
    return after;
}

static OUTLINED struct access *extend(struct access *before, const struct access *new,
                                      uint64_t word, const struct clock *clock)
{
    struct access *rest = before; // what follows the last access that is dropped
    bool has_raced = false, has_gaps = false;
    for (struct access *old = before; old; old = old->earlier) {
        if (!knows(clock, old->moment)) {
            if (rp_rarely(conflict(old, new)))
                report(word, old, new), has_raced = true;
        } else if (stands_for(new, old)) {
            has_gaps |= rest != old;
            rest = old->earlier;
        }
    }
    bool is_for_all = !has_raced & (++change_count > UNSHARED_CHANGES);
    struct access *after = is_for_all && !has_gaps ? in_front_of(rest, new)
                                                   : in_front_of_some(before, rest, new, clock);
    if (is_for_all & (rest != before))
        remember(before, new, after);
    return after;
}

RP_INLINE void check_word(const struct access *new, uint64_t word, const struct clock *clock)
{
    struct access **place = (struct access **)place_in(&histories, word), *before = *place;
    const struct change *change = change_for(before, new);
    if (rp_rarely(!is_known(change, before, new)))
        *place = extend(before, new, word, clock);
    else if (change->after != before)
        (*place = change->after)->uses++;
    else
        return;
    unshare(before);
}

__attribute__((always_inline)) void add_access(struct access access, uint64_t address,
                                               uint64_t size, const struct clock *clock)
{
    uint64_t stamp = access.stamp, end = address + size;
    while (address < end) {
        uint64_t word = address / WORD, last = min(end - 1, address | (WORD - 1));
        uint64_t bytes = (2u << last % WORD) - (1u << address % WORD);
        access.stamp = stamp | bytes << 8 * sizeof access.moment; // one store, for one load
        check_word(&access, word, clock);
        address = last + 1;
    }
}

void prefetch_histories(uint64_t soonest, uint64_t later, uint64_t latest)
{
    const struct access *history = *place_in(&histories, soonest / WORD);
    __builtin_prefetch(history ? history->earlier : NULL);
    __builtin_prefetch(*place_in(&histories, later / WORD));
    __builtin_prefetch(place_in(&histories, latest / WORD));
}

static struct {
    const struct access *access, *checked;
    const struct clock *clock;
} freeing;

static void drop_history(void *history, uint64_t word)
{
    (void)word;
    unshare(history);
}

static void check_and_drop(void *history, uint64_t word)
{
    if (history != freeing.checked)
        for (const struct access *old = history; old; old = old->earlier)
            if (!knows(freeing.clock, old->moment))
                report(word, old, freeing.access);
    freeing.checked = history;
    unshare(history);
}

void add_free(struct access access, uint64_t start, uint64_t end, const struct clock *clock)
{
    access.bytes = UINT8_MAX;
    struct access *freed = copy_of(&access);
    freeing = (typeof(freeing)){freed, NULL, clock};
    fill_range(&histories, start / WORD, end / WORD, freed, check_and_drop);
    unshare(freed);
}

void forget_accesses(uint64_t start, uint64_t end)
{
    fill_range(&histories, start / WORD, (end + WORD - 1) / WORD, NULL, drop_history);
}
