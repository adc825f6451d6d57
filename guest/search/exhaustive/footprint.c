// Keeps footprints small, and compares them.
#include "search/exhaustive/footprint.h"

#include "kernel/uapi.h"

#define WIDEST_HASHED 128
#define WIDEST_GAP (1ul << 28) // that is filled to make one touch of two

RP_INLINE uint64_t end_of(struct touch touch)
{
    return touch.start + touch.size;
}

static uint64_t hashes_of(struct touch touch)
{
    if (touch.size > WIDEST_HASHED)
        return UINT64_MAX;
    uint64_t bits = 0;
    for (uint64_t word = touch.start / 8; word <= (end_of(touch) - 1) / 8; word++)
        bits |= 1ul << (word * 0x9e3779b97f4a7c15 >> 58);
    return bits;
}

static struct touch joined(struct touch one, struct touch other)
{
    uint64_t start = min(one.start, other.start);
    return (struct touch){start, max(end_of(one), end_of(other)) - start, one.kind | other.kind};
}

// Joins the two touches of memory that lie closest. The hashes stay those of what was touched.
static OUTLINED bool make_room(struct footprint *footprint)
{
    struct touch *end = footprint->touches + footprint->count, *kept = NULL, *dropped = NULL;
    uint64_t narrowest = WIDEST_GAP;
    for (struct touch *one = footprint->touches; one < end; one++) {
        for (struct touch *other = one + 1; other < end && one->start < RP_USER_END; other++) {
            uint64_t width = max(end_of(*one), end_of(*other)) - min(one->start, other->start);
            if (width < narrowest && !((one->kind ^ other->kind) & TOUCH_UNSTOPPABLE))
                narrowest = width, kept = one, dropped = other;
        }
    }
    if (!kept)
        return false;
    *kept = joined(*kept, *dropped);
    *dropped = footprint->touches[--footprint->count];
    return true;
}

static void insert(struct footprint *footprint, struct touch touch)
{
    for (struct touch *old = footprint->touches + footprint->count; old-- > footprint->touches;) {
        if (touch.start > end_of(*old) || old->start > end_of(touch))
            continue;
        bool is_inside = touch.start >= old->start && end_of(touch) <= end_of(*old);
        if (is_inside && !(touch.kind & ~old->kind))
            return;
        if (touch.kind == old->kind && touch.start < RP_USER_END && old->size < WIDEST_GAP) {
            *old = joined(*old, touch);
            return;
        }
    }
    if (footprint->count < MOST_TOUCHES || make_room(footprint))
        footprint->touches[footprint->count++] = touch;
    else
        footprint->is_global = true;
}

void add_touch(struct footprint *footprint, struct touch touch)
{
    if (!touch.size)
        return;
    uint64_t hashes = hashes_of(touch);
    footprint->touched |= hashes;
    footprint->written |= touch.kind & TOUCH_WRITE ? hashes : 0;
    insert(footprint, touch);
}

void add_footprint(struct footprint *into, const struct footprint *from)
{
    into->touched |= from->touched;
    into->written |= from->written;
    into->is_global |= from->is_global;
    for (unsigned index = 0; index < from->count; index++)
        insert(into, from->touches[index]);
}

uint32_t conflicting_kinds(const struct footprint *one, const struct footprint *other)
{
    uint32_t kinds = 0;
    for (const struct touch *a = one->touches; a < one->touches + one->count; a++)
        for (const struct touch *b = other->touches; b < other->touches + other->count; b++)
            if (a->start < end_of(*b) && b->start < end_of(*a) && (a->kind | b->kind) & TOUCH_WRITE)
                kinds |= a->kind | b->kind;
    return kinds;
}

uint32_t kinds_at(const struct footprint *footprint, uint64_t address)
{
    uint32_t kinds = 0;
    for (unsigned index = 0; index < footprint->count; index++) {
        struct touch touch = footprint->touches[index];
        kinds |= address - touch.start < touch.size ? touch.kind : 0;
    }
    return kinds;
}
