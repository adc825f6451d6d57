// Turns what a thread does into changes of the clocks, and accesses to hold against earlier ones.
#include "races/detector.h"

#include "races/map.h"
#include "races/order.h"
#include "races/shadow.h"
#include "races/strands.h"

#define BLOCK_ALIGNMENT 16

struct detector detector;

static RUN_STATE struct map block_sizes;

// What a thread does to its own stack as it ends is no reason to keep its slot.
RP_INLINE struct access access_by(struct strand *strand, uint64_t address, unsigned manner,
                                  uint64_t origin)
{
    struct moment now = now_of(strand);
    strand->last_access = address - strand->stack < RP_STACK_SIZE ? strand->last_access : now.time;
    struct access access = {.thread = strand->id, .origin = origin};
    access.stamp = now.time | (uint64_t)now.slot << 32 | (uint64_t)manner << 56;
    return access;
}

RP_INLINE void check(struct strand *strand, uint64_t address, uint32_t hook, uint64_t origin)
{
    unsigned manner =
        (hook & RP_HOOK_WRITE ? MANNER_WRITES : 0) | (hook & RP_HOOK_ATOMIC ? MANNER_ATOMIC : 0);
    struct access access = access_by(strand, address, manner, origin);
    access.holds = strand->holds;
    if (!(is_alone | strand->unwatched_locks))
        add_access(access, address, hook >> RP_HOOK_SIZE_SHIFT, &strand->clock);
}

static OUTLINED void detect_atomic(struct strand *strand, uint64_t address, uint32_t hook,
                                   unsigned place, uint64_t origin)
{
    if (hook & RP_HOOK_FENCE) {
        pass_fence(strand, hook);
        return;
    }
    // The library's counters order nothing that a program may rely on. Its flags do: they publish
    // what it has set up on first use, which may lie in the heap.
    bool is_of_library = is_libc_data(address);
    if (is_of_library && hook & RP_HOOK_READ && hook & (RP_HOOK_WRITE | RP_HOOK_COMPARE))
        return;
    if (hook & RP_HOOK_READ)
        load_atomic(strand, address, hook, place);
    if (!is_of_library)
        check(strand, address, hook, origin);
    if (hook & RP_HOOK_WRITE)
        store_atomic(strand, address, hook, place);
}

__attribute__((always_inline)) void detect_access(struct strand *strand, uint64_t address,
                                                  uint32_t hook, unsigned place, uint64_t origin)
{
    if (hook & (RP_HOOK_ATOMIC | RP_HOOK_FENCE))
        detect_atomic(strand, address, hook, place, origin);
    else if (!is_libc_data(address))
        check(strand, address, hook, origin);
}

// Using a lock or its kin reads its first byte atomically, and init and destroy write it. This
// comes before what the call acquires or releases. So a lock has to be initialised before it is
// asked for, and whoever takes it after its last release may destroy it.
static void use(struct strand *strand, uint64_t address, unsigned operation, uint64_t origin)
{
    bool writes = operation == RP_SYNC_INIT || operation == RP_SYNC_DESTROY;
    unsigned manner = (writes ? MANNER_WRITES : MANNER_ATOMIC) |
                      (operation - RP_SYNC_INIT + 1) * MANNER_OPERATION;
    if (!(is_alone | is_libc_data(address)))
        add_access(access_by(strand, address, manner, origin), address, 1, &strand->clock);
}

static void begin_call(struct strand *strand, const struct trace_entry *call, uint64_t origin)
{
    unsigned operation = call->operation;
    if (is_use(call)) {
        use(strand, call->address, operation, origin);
        if (operation == RP_SYNC_WAIT)
            use(strand, call->value, operation, origin);
    }
    begin_operation(strand, operation, call->address, call->value, call->bits);
}

static void renew(uint64_t start, uint64_t end)
{
    forget_accesses(start, end);
    forget_order(start, end);
}

// Freeing writes the whole block.
static void free_block(struct strand *strand, uint64_t start, uint64_t origin)
{
    if (is_alone)
        return;
    uint64_t size = (uintptr_t)*place_in(&block_sizes, start / BLOCK_ALIGNMENT);
    add_free(access_by(strand, start, MANNER_WRITES | MANNER_FREES, origin), start, start + size,
             &strand->clock);
}

void detect(struct strand *strand, const struct trace_entry *entry, uint64_t origin)
{
    uint64_t address = entry->address;
    bool value_is_key = entry->kind == TRACE_ALLOCATE || entry->operation == RP_SYNC_WAIT;
    if ((address | (value_is_key ? entry->value : 0)) >= MAP_KEYS / 2) // the call is about to fault
        return;
    switch (entry->kind) {
    case TRACE_CALL:
        begin_call(strand, entry, origin);
        break;
    case TRACE_RETURN:
        end_operation(strand, entry->operation, address, entry->value, entry->bits);
        break;
    case TRACE_THREAD:
        if (address) {
            move_in(strand, address);
            renew(address - RP_STACK_SIZE, address);
        }
        break;
    case TRACE_ALLOCATE:
        renew(address, address + entry->value);
        *place_in(&block_sizes, address / BLOCK_ALIGNMENT) = (void *)entry->value;
        break;
    case TRACE_FREE:
        free_block(strand, address, origin);
        break;
    }
}
