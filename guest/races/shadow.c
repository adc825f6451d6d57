// Holds each access against the history of its words, and adds it. A history keeps every access
// that no later one stands for, so no race is missed for want of room.
#include "races/shadow.h"

#include "races/map.h"
#include "races/order.h"
#include "races/pool.h"

#define WORD 8

void (*on_race)(uint64_t address, const struct access *earlier, const struct access *later);

static RUN_STATE struct map histories; // by word
// A sweep over an array makes the same change to every word. A clock only grows, so a change that
// found no race would find none again.
static RUN_STATE struct change {
    struct access *before, *after;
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

RP_INLINE bool is_same(const struct access *a, const struct access *b)
{
    uintptr_t other_locks = (uintptr_t)a->holds ^ (uintptr_t)b->holds;
    return !((a->stamp ^ b->stamp) | (a->origin ^ b->origin) | other_locks);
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

// The new history has copies of what lies between the accesses that it drops, and shares the rest.
static OUTLINED struct access *extend(struct access *before, const struct access *new,
                                      uint64_t word, const struct clock *clock,
                                      struct change *change)
{
    struct access *after = copy_of(new), *last = after, *rest = before;
    bool has_raced = false;
    for (struct access *old = before; old; old = old->earlier) {
        if (!knows(clock, old->moment)) {
            if (rp_rarely(conflict(old, new)))
                report(word, old, new), has_raced = true;
        } else if (stands_for(new, old)) {
            for (; rest != old; rest = rest->earlier)
                last = last->earlier = copy_of(rest);
            rest = old->earlier;
        }
    }
    last->earlier = share(rest);
    if (!has_raced) {
        unshare(change->before);
        unshare(change->after);
        *change = (struct change){share(before), share(after)};
    }
    return after;
}

RP_INLINE void check_word(const struct access *new, uint64_t word, const struct clock *clock)
{
    struct access **place = (struct access **)place_in(&histories, word), *before = *place;
    if (before && is_same(before, new))
        return;
    uint64_t key = (uintptr_t)before + (new->origin << 20) + ((uint64_t)new->bytes << 48);
    struct change *change = &changes[cache_index(key)];
    bool is_known = change->before == before && change->after && is_same(change->after, new);
    *place = is_known ? share(change->after) : extend(before, new, word, clock, change);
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
