// A new thread takes over the slot of one that has ended, and goes on from its time. That loses
// nothing if the new thread starts after the old one's accesses, so clocks stay as short as the
// number of threads that are at work together.
#include "races/strands.h"

#include "kernel/uapi.h"
#include "races/map.h"
#include "races/pool.h"

RUN_STATE bool is_alone;

static RUN_TABLE struct slot {
    uint32_t time, last_access; // of the latest thread to have left it
    uint32_t left_at;           // counts the endings. 0 while it is in use
} slots[MAX_SLOTS];
static RUN_STATE struct map by_id, by_stack;
static RUN_STATE unsigned slot_count, live_count, endings;
static RUN_STATE struct clock of_ended;

static bool has_seen_all_of(const struct clock *clock, unsigned number)
{
    const struct slot *slot = &slots[number];
    return slot->left_at && time_in(clock, number) >= slot->last_access;
}

// If every slot is taken, the accesses of the thread that ended first come to seem ordered.
static unsigned free_slot(const struct clock *clock)
{
    for (unsigned number = 0; number < slot_count; number++)
        if (has_seen_all_of(clock, number))
            return number;
    if (slot_count < MAX_SLOTS)
        return slot_count++;
    if (live_count == MAX_SLOTS)
        pass_limit("races are checked among at most 1,024 threads at once: start fewer");
    unsigned oldest = 0;
    for (unsigned number = 1; number < MAX_SLOTS; number++)
        if (slots[number].left_at - 1 < slots[oldest].left_at - 1)
            oldest = number;
    return oldest;
}

static void notice_if_alone(const struct strand *strand)
{
    is_alone = live_count == 1;
    for (unsigned number = 0; number < slot_count && is_alone; number++)
        is_alone = number == strand->slot || has_seen_all_of(&strand->clock, number);
}

static void take_slot(struct strand *strand)
{
    strand->slot = free_slot(&strand->clock);
    struct slot *slot = &slots[strand->slot];
    advance(&strand->clock, (struct moment){slot->time, strand->slot});
    slot->left_at = 0;
    strand->last_access = slot->last_access;
    strand->has_ended = false;
    live_count++;
    notice_if_alone(strand);
}

static struct strand *find_or_make(uint32_t id, struct strand *parent)
{
    void **place = place_in(&by_id, id);
    if (*place)
        return *place;
    struct strand *strand = *place = take_bytes(sizeof *strand);
    strand->id = id;
    if (parent)
        release_into(parent, &strand->clock);
    take_slot(strand);
    return strand;
}

struct strand *strand_with(uint32_t id)
{
    return *place_in(&by_id, id) ?: find_or_make(id, NULL);
}

void start_strand(struct strand *parent, uint32_t id)
{
    find_or_make(id, parent);
}

void end_strand(struct strand *strand)
{
    if (strand->has_ended)
        return;
    strand->has_ended = true;
    slots[strand->slot] = (struct slot){now_of(strand).time, strand->last_access, ++endings};
    merge_clock(&of_ended, &strand->clock);
    live_count--;
}

void outlive_all(struct strand *strand)
{
    merge_clock(&strand->clock, &of_ended);
    if (strand->has_ended)
        take_slot(strand);
}

// A joiner can be slow to return, and find that the stack has gone to another thread by then.
static void forget_if_unneeded(struct strand *strand)
{
    if (!strand->is_replaced || strand->is_awaited)
        return;
    *place_in(&by_id, strand->id) = NULL;
    drop_clock(&strand->clock);
    drop_clock(&strand->at_fence);
    drop_clock(&strand->loaded);
    give_bytes(strand, sizeof *strand);
}

void move_in(struct strand *strand, uint64_t stack_top)
{
    if (strand->stack)
        return;
    strand->stack = stack_top - RP_STACK_SIZE;
    void **place = place_in(&by_stack, (stack_top - RP_STACKS_BASE) / RP_STACK_SIZE);
    struct strand *earlier = *place;
    *place = strand;
    if (earlier) {
        end_strand(earlier);
        earlier->is_replaced = true;
        forget_if_unneeded(earlier);
    }
}

void await_strand(uint32_t id)
{
    struct strand *strand = value_in(&by_id, id);
    if (strand)
        strand->is_awaited = true;
}

void join_strand(struct strand *joiner, uint32_t id)
{
    struct strand *strand = value_in(&by_id, id);
    if (!strand || strand == joiner)
        return;
    merge_clock(&joiner->clock, &strand->clock);
    strand->is_awaited = false;
    forget_if_unneeded(strand);
    notice_if_alone(joiner);
}
