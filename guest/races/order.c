// Locks, semaphores, barriers and atomic variables carry clocks from one thread to another.
#include "races/order.h"

#include "kernel/uapi.h"
#include "races/entries.h"
#include "races/map.h"
#include "races/pool.h"
#include "races/strands.h"

// The threads that reached a barrier before the first of them left it.
struct meeting {
    uint32_t uses, arrivals;
    struct clock clock;
};

// A thread that holds a read lock, or that heads a release sequence.
struct member {
    uint32_t id;
    uint16_t slot;
    struct clock clock;
    struct member *next;
};

// The clocks of a variable's stores, the latest first. The last is spare.
struct stores {
    struct clock clocks[STORES_KEPT + 1];
};

struct carrier {
    struct clock clock, of_readers;
    struct stores *stores; // in place of `clock`, under a weak memory model
    struct member *readers, *heads;
    struct meeting *meeting;
    uint64_t places; // at a barrier
};

static RUN_STATE struct map carriers, held_locks;

static struct carrier *carrier_at(uint64_t address)
{
    void **place = place_in(&carriers, address);
    return *place ?: (*place = take_bytes(sizeof(struct carrier)));
}

static struct member *add_member(struct member **list, const struct strand *strand)
{
    struct member *member = take_bytes(sizeof *member);
    *member = (struct member){strand->id, strand->slot, .next = *list};
    return *list = member;
}

static void remove_member(struct member **link)
{
    struct member *member = *link;
    *link = member->next;
    drop_clock(&member->clock);
    give_bytes(member, sizeof *member);
}

static void leave_meeting(struct meeting **holder)
{
    struct meeting *meeting = *holder;
    *holder = NULL;
    if (meeting && !--meeting->uses) {
        drop_clock(&meeting->clock);
        give_bytes(meeting, sizeof *meeting);
    }
}

static void clear_carrier(struct carrier *carrier)
{
    drop_clock(&carrier->clock);
    drop_clock(&carrier->of_readers);
    while (carrier->readers)
        remove_member(&carrier->readers);
    while (carrier->heads)
        remove_member(&carrier->heads);
    leave_meeting(&carrier->meeting);
    if (!carrier->stores)
        return;
    for (unsigned index = 0; index <= STORES_KEPT; index++)
        drop_clock(&carrier->stores->clocks[index]);
    give_bytes(carrier->stores, sizeof *carrier->stores);
    carrier->stores = NULL;
}

static void drop_carrier(void *carrier, uint64_t address)
{
    (void)address;
    clear_carrier(carrier);
    give_bytes(carrier, sizeof(struct carrier));
}

void forget_order(uint64_t start, uint64_t end)
{
    fill_range(&carriers, start, end, NULL, drop_carrier);
}

static void hold(struct strand *strand, uint64_t address, bool is_ordering)
{
    void **alike = place_in(&held_locks, cache_index(address + (uintptr_t)strand->holds));
    struct held_lock *lock = *alike;
    while (lock && (lock->address != address || lock->is_ordering != is_ordering ||
                    lock->earlier != strand->holds))
        lock = lock->next_alike;
    if (!lock) {
        lock = take_bytes(sizeof *lock);
        *lock = (struct held_lock){address, is_ordering, strand->holds, *alike};
        *alike = lock;
    }
    strand->holds = lock;
}

static void unlock_in_libc(struct strand *strand, uint64_t address)
{
    const struct held_lock *latest = strand->holds, *lock = latest;
    while (lock && lock->address != address)
        lock = lock->earlier;
    if (!lock)
        return;
    for (strand->holds = lock->earlier; latest != lock; latest = latest->earlier)
        hold(strand, latest->address, latest->is_ordering);
    if (lock->is_ordering)
        release_into(strand, &carrier_at(address)->clock);
}

static void unlock(struct strand *strand, struct carrier *lock)
{
    struct member **reader = &lock->readers;
    while (*reader && (*reader)->id != strand->id)
        reader = &(*reader)->next;
    release_into(strand, *reader ? &lock->of_readers : &lock->clock);
    if (*reader)
        remove_member(reader);
}

static void reach_barrier(struct strand *strand, struct carrier *barrier)
{
    if (!barrier->meeting) {
        barrier->meeting = take_bytes(sizeof *barrier->meeting);
        barrier->meeting->uses = 1;
    }
    leave_meeting(&strand->meeting);
    strand->meeting = barrier->meeting;
    strand->meeting->uses++;
    strand->meeting->arrivals++;
    merge_clock(&barrier->clock, &strand->clock);
    release_into(strand, &strand->meeting->clock);
}

static void leave_barrier(struct strand *strand, struct carrier *barrier)
{
    const struct meeting *meeting = strand->meeting;
    if (!meeting)
        return;
    if (barrier->meeting == meeting)
        leave_meeting(&barrier->meeting);
    // With more threads than places, nothing here says which of them met.
    if (meeting->arrivals != barrier->places)
        barrier->places = 0;
    merge_clock(&strand->clock, &meeting->clock);
    if (!barrier->places)
        merge_clock(&strand->clock, &barrier->clock);
    leave_meeting(&strand->meeting);
}

void begin_operation(struct strand *strand, unsigned operation, uint64_t address, uint64_t value,
                     unsigned flags)
{
    switch (operation) {
    case RP_SYNC_UNLOCK:
        strand->unwatched_locks -= flags & RP_UNWATCHED && strand->unwatched_locks;
        if (flags & RP_INTERNAL)
            unlock_in_libc(strand, address);
        else
            unlock(strand, carrier_at(address));
        break;
    case RP_SYNC_SEM_POST:
        release_into(strand, &carrier_at(address)->clock);
        break;
    case RP_SYNC_WAIT:
        release_into(strand, &carrier_at(value)->clock);
        break;
    case RP_SYNC_INIT:
        clear_carrier(carrier_at(address));
        carrier_at(address)->places = value;
        break;
    case RP_SYNC_BARRIER:
        reach_barrier(strand, carrier_at(address));
        break;
    case RP_SYNC_START:
        start_strand(strand, address);
        break;
    case RP_SYNC_JOIN:
        await_strand(address);
        break;
    case RP_SYNC_THREAD_EXIT:
        end_strand(strand);
        break;
    }
}

static void lock(struct strand *strand, const struct carrier *lock)
{
    merge_clock(&strand->clock, &lock->clock);
    if (lock->of_readers.size)
        merge_clock(&strand->clock, &lock->of_readers);
}

void end_operation(struct strand *strand, unsigned operation, uint64_t address, uint64_t value,
                   unsigned flags)
{
    switch (operation) {
    case RP_SYNC_LOCK:
        strand->unwatched_locks += !!(flags & RP_UNWATCHED);
        if (flags & RP_INTERNAL)
            hold(strand, address, flags & RP_ORDERING);
        if (!(flags & RP_INTERNAL) || flags & RP_ORDERING)
            lock(strand, carrier_at(address));
        break;
    case RP_SYNC_READ_LOCK:
        add_member(&carrier_at(address)->readers, strand);
        __attribute__((fallthrough));
    case RP_SYNC_SEM_WAIT:
        merge_clock(&strand->clock, &carrier_at(address)->clock);
        break;
    case RP_SYNC_WAIT:
        merge_clock(&strand->clock, &carrier_at(value)->clock);
        break;
    case RP_SYNC_BARRIER:
        leave_barrier(strand, carrier_at(address));
        break;
    case RP_SYNC_JOIN:
        join_strand(strand, address);
        break;
    case RP_SYNC_THREAD_EXIT: // it returns only to the last thread, which then runs `exit`
        outlive_all(strand);
        break;
    }
}

static struct clock *clock_at(struct carrier *variable, unsigned place)
{
    if (!place)
        return &variable->clock;
    variable->stores = variable->stores ?: take_bytes(sizeof *variable->stores);
    return &variable->stores->clocks[place - 1];
}

void load_atomic(struct strand *strand, uint64_t address, uint32_t hook, unsigned place)
{
    acquire_by_load(strand, clock_at(carrier_at(address), place), hook);
}

// A thread that has left its slot stores no more, so there is at most one head for each slot.
static struct member *head_of(const struct strand *strand, struct carrier *variable)
{
    struct member **link = &variable->heads;
    while (*link && (*link)->slot != strand->slot)
        link = &(*link)->next;
    if (*link && (*link)->id == strand->id)
        return *link;
    if (*link)
        remove_member(link);
    return add_member(&variable->heads, strand);
}

// As in RC11, no other thread's store ends a release sequence here: it might yet be put before.
static OUTLINED void insert_store(struct carrier *variable, const struct clock *released,
                                  uint32_t hook, unsigned place)
{
    struct clock *own = clock_at(variable, place), *last = clock_at(variable, STORES_KEPT + 1);
    struct clock spare = *last;
    for (; last > own; last--)
        *last = last[-1];
    *own = spare;
    copy_clock(own, released);
    if (hook & RP_HOOK_READ)
        merge_clock(own, own + 1);
}

// As in C11, a release sequence goes on through updates and its own thread's stores.
void store_atomic(struct strand *strand, uint64_t address, uint32_t hook, unsigned place)
{
    struct carrier *variable = carrier_at(address);
    struct member *head = head_of(strand, variable);
    release_by_store(strand, &head->clock, hook);
    if (rp_rarely(place)) {
        insert_store(variable, &head->clock, hook, place);
        return;
    }
    if (hook & RP_HOOK_READ) {
        merge_clock(&variable->clock, &head->clock);
        return;
    }
    while (variable->heads != head)
        remove_member(&variable->heads);
    while (head->next)
        remove_member(&head->next);
    copy_clock(&variable->clock, &head->clock);
}
