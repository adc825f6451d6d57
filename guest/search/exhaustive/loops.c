// Follows each thread round the loop that it is in. Every comparison here is exact.
#include "search/exhaustive/loops.h"

#include "calls/signals.h"
#include "kernel/objects.h"
#include "kernel/pages.h"
#include "kernel/switch.h"
#include "search/livelock.h"

#define LONGEST_ROUND 64 // in moves
#define MOST_PLACES 64
#define MOST_LOADS 128
#define RED_ZONE 128
#define STACK_WORDS 8192
#define REGISTERS (offsetof(struct frame, rcx) / 8) // a kernel entry clobbers the rest

// All of it is whole words.
struct snapshot {
    uint64_t registers[REGISTERS];
    uint64_t flags, scratch[2], expected[2]; // what a hook keeps in the thread block
    struct vector_state vectors;
    uint64_t stack[STACK_WORDS];
};

struct place {
    uint64_t address;
    uint64_t first, last; // its value before the round, and as the thread has left it
    uint32_t size;
    bool is_in_use;
};

struct position {
    uint64_t rip, rsp, address;
};

static struct loop {
    struct loop_state state;
    unsigned moves;
    uint64_t recent[LONGEST_ROUND]; // hashes of positions, which only suggest where a round starts

    bool has_round, is_spoilt, was_disturbed, has_uses;
    bool has_overlap; // of places, so that none of them tells what the round has changed
    struct position start;
    unsigned start_move, snapshot_words, place_count, load_count;
    struct place places[MOST_PLACES];
    uint64_t loads[MOST_LOADS];
    struct snapshot *snapshot;
} *loops;

static thread_set with_changes; // whose rounds have left something changed, so far

void forget_loops(void)
{
    static unsigned most_used = 1;
    loops = loops ?: allocate(MAX_EXHAUSTIVE_THREADS * sizeof *loops);
    most_used = min(max(most_used, threads_made), MAX_EXHAUSTIVE_THREADS);
    for (struct loop *loop = loops; loop < loops + most_used; loop++) {
        loop->state = (struct loop_state){0};
        loop->moves = loop->has_round = 0;
    }
    with_changes = 0;
}

const struct loop_state *loop_of(unsigned id)
{
    return &loops[id].state;
}

// An object is a semaphore or a lock, so its count and the depth of its holder never meet.
static uint64_t value_at(uint64_t address, uint32_t size)
{
    if (address < AT_OBJECTS)
        return peek(address, size);
    const struct object *object = object_at(address - AT_OBJECTS);
    uint32_t who = object->readers ? object->readers_xor : object->holder;
    return (uint64_t)who << 32 | (object->count + object->depth - object->readers);
}

static struct place *place_at(struct loop *loop, uint64_t address, uint32_t size)
{
    for (struct place *place = loop->places; place < loop->places + loop->place_count; place++) {
        if (place->address == address && place->size == size)
            return place;
        loop->has_overlap |=
            place->address < address + size && address < place->address + place->size;
    }
    return NULL;
}

static void use_piece(struct loop *loop, uint64_t address, uint32_t size)
{
    uint64_t value = value_at(address, size);
    struct place *place = place_at(loop, address, size);
    if (place) {
        loop->was_disturbed |= value != place->last;
        // What another thread has written is not this one's to undo.
        place->first = place->first == place->last ? value : place->first;
        place->is_in_use = true;
    } else if (loop->place_count < MOST_PLACES) {
        loop->places[loop->place_count++] = (struct place){address, value, value, size, true};
    } else {
        loop->is_spoilt = true;
    }
    loop->has_uses = true;
}

void note_use(unsigned id, uint64_t address, uint32_t size)
{
    struct loop *loop = &loops[id];
    for (uint32_t piece; size && loop->has_round && !loop->is_spoilt; size -= piece) {
        piece = size >= 8 ? 8 : size >= 4 ? 4 : size >= 2 ? 2 : 1;
        use_piece(loop, address, piece);
        address += piece;
    }
}

void note_load(unsigned id, uint64_t address, uint32_t size)
{
    struct loop *loop = &loops[id];
    for (uint32_t offset = 0; loop->has_round && offset < size; offset += 8) {
        loop->is_spoilt |= loop->load_count == MOST_LOADS;
        if (!loop->is_spoilt)
            loop->loads[loop->load_count++] = peek(address + offset, min(size - offset, 8));
    }
}

// A thread must not be parked with a lock that its loop lets go of, so the round starts elsewhere.
void note_release(unsigned id, uint64_t address)
{
    if (loops[id].has_round && !loops[id].is_spoilt && !place_at(&loops[id], address, 1))
        loops[id].has_round = false;
}

void note_results(unsigned id)
{
    struct loop *loop = &loops[id];
    if (!loop->has_round || !loop->has_uses)
        return;
    loop->has_uses = false;
    with_changes &= ~ONLY(id);
    for (struct place *place = loop->places; place < loop->places + loop->place_count; place++) {
        if (place->is_in_use)
            place->last = value_at(place->address, place->size);
        place->is_in_use = false;
        with_changes |= place->last != place->first ? ONLY(id) : 0;
    }
    loop->is_spoilt |= loop->has_overlap && with_changes & ONLY(id);
}

void spoil_round(unsigned id)
{
    loops[id].is_spoilt = true;
}

static bool sees_a_change(const struct loop *loop, const struct footprint *footprint)
{
    for (const struct place *at = loop->places; at < loop->places + loop->place_count; at++)
        for (unsigned index = 0; at->last != at->first && index < footprint->count; index++) {
            struct touch touch = footprint->touches[index];
            if (touch.start < at->address + at->size && at->address < touch.start + touch.size)
                return true;
        }
    return footprint->is_global;
}

void show_to_loops(unsigned id, const struct footprint *footprint)
{
    for (thread_set left = with_changes & ~ONLY(id); left; left &= left - 1) {
        struct loop *loop = &loops[FIRST_OF(left)];
        loop->is_spoilt = loop->is_spoilt || sees_a_change(loop, footprint);
    }
}

// Returns its length in words, or 0 if the stack is too deep or is one that the program brought.
static unsigned take_snapshot(struct snapshot *snapshot, const struct thread *self)
{
    uint64_t start = (self->frame->rsp - RED_ZONE) & -8ul, size = (uint64_t)self->block - start;
    if (size > sizeof snapshot->stack)
        return 0;
    memcpy(snapshot->registers, self->frame, sizeof snapshot->registers);
    snapshot->flags = self->block->kept_flags;
    memcpy(snapshot->scratch, self->block->scratch, sizeof snapshot->scratch);
    memcpy(snapshot->expected, self->block->expected, sizeof snapshot->expected);
    memset(&snapshot->vectors, 0, sizeof snapshot->vectors); // not all of it is always saved
    save_vectors(&snapshot->vectors);                        // the kernel has left them alone
    load_vectors(&snapshot->vectors);
    memcpy(snapshot->stack, (const void *)start, size);
    return (offsetof(struct snapshot, stack) + size) / 8;
}

static bool are_same_states(const struct loop *loop, const struct snapshot *now, unsigned words)
{
    if (!words || words != loop->snapshot_words)
        return false;
    for (unsigned index = 0; index < words; index++) {
        uint64_t earlier, later;
        __builtin_memcpy(&earlier, (const char *)loop->snapshot + 8 * index, 8);
        __builtin_memcpy(&later, (const char *)now + 8 * index, 8);
        if (earlier != later && !is_later_checksum(earlier, later, loop->loads, loop->load_count))
            return false;
    }
    return true;
}

static void begin_round(struct loop *loop)
{
    loop->has_round = true;
    loop->start_move = loop->moves;
    loop->is_spoilt = loop->was_disturbed = loop->has_uses = loop->has_overlap = false;
    loop->place_count = loop->load_count = 0;
    with_changes &= ~ONLY(loop - loops);
}

static bool has_changed_since(const struct loop *loop)
{
    for (const struct place *at = loop->places; at < loop->places + loop->place_count; at++)
        if (value_at(at->address, at->size) != at->last)
            return true;
    return loop->was_disturbed;
}

static void end_round(struct loop *loop, struct thread *self)
{
    static struct snapshot *spare;
    struct snapshot *now = spare ?: allocate(sizeof *now);
    unsigned words = take_snapshot(now, self);
    struct loop_state *state = &loop->state;
    state->is_waiting = loop->has_round && !loop->is_spoilt && !(with_changes & ONLY(self->id));
    state->is_parked = state->is_waiting && are_same_states(loop, now, words);
    state->rounds = loop->has_round && !has_changed_since(loop) ? state->rounds + 1 : 0;
    spare = loop->snapshot;
    loop->snapshot = now;
    loop->snapshot_words = words;
    if (!state->is_parked)
        begin_round(loop);
}

// A round starts at the first position that comes up again.
void watch_loop(struct thread *self, uint32_t hook, uint64_t address)
{
    struct loop *loop = &loops[self->id];
    const struct frame *frame = self->frame;
    struct position here = {frame->rip, frame->rsp, hook == RP_HOOK_POLL ? 0 : address};
    uint64_t hash = scramble(scramble(here.rip << 32 | self->pc) ^ here.rsp) ^ here.address;
    unsigned age = loop->moves - loop->start_move;
    loop->has_round &= age < LONGEST_ROUND;
    unsigned reach = loop->has_round ? age + 1 : min(loop->moves, LONGEST_ROUND), back = 1;
    while (back <= reach && loop->recent[(loop->moves - back) % LONGEST_ROUND] != hash)
        back++;
    loop->recent[loop->moves++ % LONGEST_ROUND] = hash;
    loop->state.is_waiting = false;
    if (back > reach) {
        loop->state.rounds = loop->has_round ? loop->state.rounds : 0;
        return;
    }
    loop->has_round &= here.rip == loop->start.rip && here.rsp == loop->start.rsp &&
                       here.address == loop->start.address;
    loop->start = here;
    end_round(loop, self);
}

void leave_parking(unsigned id)
{
    loops[id].state.is_parked = false;
    begin_round(&loops[id]);
}

bool would_go_on(const struct thread *thread)
{
    return due_signals(thread) || is_cancelled(thread) || has_changed_since(&loops[thread->id]);
}

void add_awaited_places(unsigned id, struct footprint *footprint)
{
    const struct loop *loop = &loops[id];
    for (const struct place *at = loop->places; at < loop->places + loop->place_count; at++)
        add_touch(footprint, (struct touch){at->address, at->size, TOUCH_READ});
}
