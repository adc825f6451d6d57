// Each block has a slot to itself, with a margin on both sides. Slots are never split or joined.
//
// A freed slot is usually held back, so that a stale pointer still leads to freed memory. But some
// bugs need malloc to return an address again at once, so a run may also choose that.
#include "calls/heap.h"

#include "calls/errors.h"
#include "calls/misuse.h"
#include "calls/observer.h"
#include "kernel/objects.h"
#include "kernel/paging.h"

#define ALIGNMENT 16ul
#define SMALLEST_SLOT 64ul
#define WIDEST_MARGIN 2048ul
#define CLASSES 108             // four to each doubling, up to 4 GiB
#define HELD_BYTES (64ul << 10) // of each class
#define LARGEST_HELD (16ul << 20)
#define ALWAYS_MOVED 128 // realloc moves a block of up to this size whenever it grows
#define CHUNK_SLOTS 16384
#define GUESSES 4096
#define LARGE_GUESSES 1024
#define LARGE_SLOT (64ul << 10)
#define FILLER 0xbe

enum reuse {
    REUSE_UNDECIDED,
    REUSE_LATE,
    REUSE_AT_ONCE,
};

// Where each slot starts and the last ends, from RP_HEAP_BASE. A run only appends to this.
static uint32_t *starts[(1ul << 32) / SMALLEST_SLOT / CHUNK_SLOTS];
static RUN_STATE uint32_t slot_count;
static RUN_STATE uint64_t slots_end; // 0 while there are none
static RUN_STATE enum reuse reuse;
static RUN_STATE struct ring {
    uint32_t oldest, count;
} free_slots[CLASSES];

// The slot that an address lay in when it was last looked up, which may have been in another run.
static struct guess {
    uint32_t start, size;
    uint64_t layout;
} guesses[GUESSES], large_guesses[LARGE_GUESSES];
static uint64_t layout = 1; // counts the runs that have cut the heap up in a new way
static RUN_STATE uint64_t own_layout;

RP_INLINE uint64_t slot_start(uint32_t index)
{
    return RP_HEAP_BASE + starts[index / CHUNK_SLOTS][index % CHUNK_SLOTS];
}

// Where accesses have no hooks, a program can overwrite the link that an index comes from.
static struct block_header *header_of(uint32_t index)
{
    return (struct block_header *)slot_start(min(index, slot_count - 1));
}

static OUTLINED uint32_t search_slots(uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t span = slot_count; span > 1; span -= span / 2)
        low += slot_start(low + span / 2) <= address ? span / 2 : 0;
    return low;
}

RP_INLINE struct block block_in(const struct guess *guess)
{
    uint64_t slot = RP_HEAP_BASE + guess->start;
    const struct block_header *header = (const struct block_header *)slot;
    return (struct block){slot, slot + guess->size, slot + header->shift, header->size, header};
}

RP_INLINE bool is_right(const struct guess *guess, uint64_t address)
{
    return address - RP_HEAP_BASE - guess->start < guess->size && guess->layout == layout &&
           address < slots_end;
}

RP_INLINE const struct guess *right_guess(uint64_t address)
{
    const struct guess *guess = &guesses[address / SMALLEST_SLOT % GUESSES];
    if (is_right(guess, address))
        return guess;
    guess = &large_guesses[address / LARGE_SLOT % LARGE_GUESSES];
    return is_right(guess, address) ? guess : NULL;
}

static OUTLINED const struct guess *guess_again(uint64_t address)
{
    if (address >= heap_limit())
        return NULL;
    uint32_t index = search_slots(address);
    uint64_t slot = slot_start(index), size = slot_start(index + 1) - slot;
    struct guess *guess = size < 4 * LARGE_SLOT
                              ? &guesses[address / SMALLEST_SLOT % GUESSES]
                              : &large_guesses[address / LARGE_SLOT % LARGE_GUESSES];
    *guess = (struct guess){slot - RP_HEAP_BASE, size, layout};
    return guess;
}

INLINED struct block remembered_block_at(uint64_t address)
{
    const struct guess *guess = right_guess(address);
    return guess ? block_in(guess) : (struct block){0};
}

INLINED struct block block_at(uint64_t address)
{
    if (address - RP_HEAP_BASE >= RP_STACKS_BASE - RP_HEAP_BASE || !slots_end)
        return (struct block){0};
    const struct guess *guess = right_guess(address) ?: guess_again(address);
    return guess ? block_in(guess) : (struct block){0};
}

void blame_block(struct thread *self, enum cause cause, struct act act, struct block block)
{
    struct finding finding = {OUTCOME_HEAP, cause, {act}};
    const struct block_header *header = block.header;
    struct act *next = &finding.acts[1];
    if (header && is_freed(block))
        *next++ = (struct act){DEED_FREE, header->freer, header->freed_at, block.start, block.size};
    if (header)
        *next = (struct act){DEED_ALLOCATE, header->allocator, header->allocated_at, block.start,
                             block.size};
    end_with_finding(self, &finding);
}

static unsigned class_of(uint64_t room)
{
    unsigned magnitude = 63 - __builtin_clzl(room - 1);
    return 4 * (magnitude - 5) + ((room - 1) >> (magnitude - 2) & 3);
}

static uint64_t room_of(unsigned class)
{
    return (5ul + class % 4) << (3 + class / 4);
}

static uint64_t margin_after(uint64_t size)
{
    return min(max(size / 2, ALIGNMENT), WIDEST_MARGIN);
}

static void give_slot(uint32_t index)
{
    struct ring *ring = &free_slots[class_of(slot_start(index + 1) - slot_start(index))];
    struct block_header *header = header_of(index);
    if (!ring->count++)
        ring->oldest = header->older = index;
    uint32_t newest = header_of(ring->oldest)->older;
    header->older = newest;
    header->newer = ring->oldest;
    header_of(newest)->newer = header_of(ring->oldest)->older = index;
}

static struct block_header *take_slot(struct ring *ring, bool is_newest)
{
    struct block_header *header =
        header_of(is_newest ? header_of(ring->oldest)->older : ring->oldest);
    header_of(header->older)->newer = header->newer;
    header_of(header->newer)->older = header->older;
    ring->oldest = is_newest ? ring->oldest : header->newer;
    ring->count--;
    return header;
}

static struct block_header *used_slot(struct thread *self, unsigned class)
{
    struct ring *ring = &free_slots[class];
    if (!ring->count)
        return NULL;
    if (!reuse && threads_made > 1)
        reuse = scheduler.choose(self, CHOICE_REUSE, 2, 0) ? REUSE_AT_ONCE : REUSE_LATE;
    uint64_t room = room_of(class);
    bool is_due = (ring->count - 1) * room >= HELD_BYTES || room > LARGEST_HELD;
    return reuse == REUSE_AT_ONCE || is_due ? take_slot(ring, reuse == REUSE_AT_ONCE) : NULL;
}

static struct block_header *new_slot(uint64_t room)
{
    if (room > heap_limit() - heap_end)
        return NULL;
    uint32_t **chunk = &starts[++slot_count / CHUNK_SLOTS];
    *chunk = *chunk ?: allocate(CHUNK_SLOTS * sizeof **chunk);
    slots_end = heap_end += room;
    uint32_t *end = &(*chunk)[slot_count % CHUNK_SLOTS];
    if (*end && *end != heap_end - RP_HEAP_BASE && own_layout != layout)
        own_layout = ++layout;
    *end = heap_end - RP_HEAP_BASE;
    return header_of(slot_count - 1);
}

// libc looks for the end of a string a word at a time, and must not find one past the block.
static void note_allocation(struct thread *self, struct block_header *header, uint64_t size)
{
    header->size = size;
    header->allocator = self->id;
    header->allocated_at = self->pc;
    header->freer = RP_NONE;
    for (uint8_t *byte = (uint8_t *)header + header->shift + size; (uint64_t)byte % 8; byte++)
        *byte = FILLER;
}

static uint64_t allocate_block(struct thread *self, uint64_t size, uint64_t alignment)
{
    uint64_t most = heap_limit() - RP_HEAP_BASE;
    if (size > most || alignment > most - size || alignment < ALIGNMENT)
        return 0;
    uint64_t room = sizeof(struct block_header) + alignment - ALIGNMENT + size + margin_after(size);
    unsigned class = class_of(max(room, SMALLEST_SLOT));
    uint32_t slots_before = slot_count;
    struct block_header *header = used_slot(self, class) ?: new_slot(room_of(class));
    for (; !header && class < CLASSES; class++) // rather than run out of memory
        header = free_slots[class].count ? take_slot(&free_slots[class], false) : NULL;
    if (!header)
        return 0;
    uint64_t start = ((uint64_t)(header + 1) + alignment - 1) & -alignment;
    bool is_new = self->frame->rdx = slot_count != slots_before;
    uint64_t end = block_at(start).slot_end;
    if (!is_new)
        renew_objects(self, (uint64_t)header, end - (uint64_t)header);
    if (observer.block)
        observer.block(self, start, end - start);
    header->shift = start - (uint64_t)header;
    note_allocation(self, header, size);
    return start;
}

static void note_free(struct thread *self, struct block block)
{
    if (is_checking(CHECK_SYNC) && block.size)
        check_unused(self, block.start, block.size);
    if (observer.block)
        observer.block(self, block.start, 0);
    struct block_header *header = (struct block_header *)block.slot;
    header->freer = self->id;
    header->freed_at = self->pc;
}

// A block moves as often as is cheap, since a pointer that is kept across realloc is a bug.
static bool resize_in_place(struct thread *self, struct block block, uint64_t size)
{
    bool grows_much = size > block.size && (size <= ALWAYS_MOVED || size > block.size / 8 * 9);
    if (grows_much || size + ALIGNMENT > block.slot_end - block.start)
        return false;
    note_allocation(self, (struct block_header *)block.slot, size);
    return true;
}

OUTLINED int64_t heap_call(struct thread *self)
{
    struct frame *frame = self->frame;
    uint64_t call = frame->rax, pointer = frame->rdi;
    if (!is_checking(CHECK_HEAP))
        return -ENOSYS;
    if (call == RP_SYS_ALLOCATE)
        return allocate_block(self, frame->rdi, frame->rsi);

    struct block block = block_at(pointer);
    bool is_block = block.header && pointer == block.start, frees = call != RP_SYS_BLOCK_SIZE;
    if (!is_block || is_freed(block)) {
        enum cause cause = !is_block ? CAUSE_INVALID_FREE
                           : frees   ? CAUSE_DOUBLE_FREE
                                     : CAUSE_USE_AFTER_FREE;
        struct act act = act_of(self, frees ? DEED_FREE : DEED_MEASURE, pointer, 0);
        blame_block(self, cause, act, pointer < block.slot_end ? block : (struct block){0});
    }
    if (call == RP_SYS_RESIZE) {
        frame->rdx = resize_in_place(self, block, frame->rsi);
    } else if (call == RP_SYS_FREE) {
        note_free(self, block);
        give_slot(search_slots(pointer));
    }
    return block.size;
}
