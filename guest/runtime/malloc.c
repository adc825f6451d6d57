// The heap: blocks in size classes, reused last freed first, and never split or joined.
//
// Under the check of the heap, the kernel hands out the blocks instead (guest/calls/heap.c).
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

#define ALIGNMENT 16ul
#define PAGE 4096ul
#define GROWTH (16 * PAGE)
#define SMALL_CLASSES 8 // 16 to 128 bytes. Above them, each doubling has four classes.
#define CLASSES 128     // enough for RP_USER_END
#define LARGE_CLASS 44  // from about 64 KiB, any larger free block is better than a new one

// These are no addresses, so a free block's link never looks like one of them.
#define IN_USE 0xa110ca7eda110ca7ul
#define SHIFTED 0x5817f7ed5817f7edul

// Before every block. A pointer with more than the usual alignment lies inside an ordinary block,
// behind a second header in the state SHIFTED.
struct header {
    size_t class_or_shift;
    union {
        uint64_t state;
        struct header *next_free;
    };
};

static struct {
    size_t used, size; // counted from RP_HEAP_BASE
    struct header *free[CLASSES];
} heap;

static size_t class_of(size_t size)
{
    size_t last = size ? size - 1 : 0;
    if (last < SMALL_CLASSES * ALIGNMENT)
        return last / ALIGNMENT;
    int magnitude = 63 - __builtin_clzl(last);
    return SMALL_CLASSES + 4 * (magnitude - 7) + (last >> (magnitude - 2) & 3);
}

static size_t capacity_of(size_t class)
{
    if (class < SMALL_CLASSES)
        return (class + 1) * ALIGNMENT;
    return (5 + class % 4) << (5 + (class - SMALL_CLASSES) / 4);
}

// Takes unused memory from the end of the heap, or returns null.
static void *extend(size_t size)
{
    size_t start = heap.used, end = start + size;
    if (end > heap.size) {
        size_t growth = (end - heap.size + GROWTH - 1) & -GROWTH;
        if (kernel_call(RP_SYS_GROW, growth, 0, 0) < 0)
            return NULL;
        heap.size += growth;
    }
    heap.used = end;
    return (void *)(RP_HEAP_BASE + start);
}

static struct header *reuse(size_t class)
{
    for (size_t last = class < LARGE_CLASS ? class : CLASSES - 1; class <= last; class++) {
        struct header *block = heap.free[class];
        if (block) {
            heap.free[class] = block->next_free;
            return block;
        }
    }
    return NULL;
}

static char *shift_to_alignment(char *start, size_t alignment)
{
    size_t shift = -(uintptr_t)start & (alignment - 1);
    if (shift)
        ((struct header *)(start + shift))[-1] = (struct header){shift, {SHIFTED}};
    return start + shift;
}

static void *allocate_checked(size_t size, size_t alignment, int should_zero)
{
    struct reply reply = kernel_reply(RP_SYS_ALLOCATE, size, alignment, 0, 0);
    void *pointer = (void *)reply.result;
    if (!pointer)
        errno = ENOMEM;
    return pointer && should_zero && !reply.extra ? memset(pointer, 0, size) : pointer;
}

// Every block is handed out here.
static void *allocate(size_t size, size_t alignment, int should_zero)
{
    if (THREAD_BLOCK->checks_heap)
        return allocate_checked(size, alignment, should_zero);
    struct header *block = NULL;
    int is_fresh = 0;
    if (size < RP_USER_END / 2 && alignment < RP_USER_END / 2) {
        size_t class = class_of(size + alignment - ALIGNMENT + !size);
        lock_internal(&heap);
        block = reuse(class);
        is_fresh = !block;
        if (is_fresh && (block = extend(sizeof *block + capacity_of(class))))
            block->class_or_shift = class;
        if (block)
            block->state = IN_USE;
        unlock_heap(&heap, block ? block + 1 : NULL, block ? capacity_of(block->class_or_shift) : 0,
                    0);
    }
    if (!block) {
        errno = ENOMEM;
        return NULL;
    }
    char *pointer = shift_to_alignment((char *)(block + 1), alignment);
    return should_zero && !is_fresh ? memset(pointer, 0, size) : pointer;
}

static int is_in_heap(struct header *header)
{
    return (uintptr_t)header % ALIGNMENT == 0 && (uintptr_t)header - RP_HEAP_BASE < heap.used;
}

// The caller holds the lock.
static struct header *block_of(void *pointer)
{
    struct header *header = (struct header *)pointer - 1;
    if (is_in_heap(header) && header->state == SHIFTED)
        header = (struct header *)((char *)header - header->class_or_shift);
    if (!is_in_heap(header) || header->state != IN_USE || header->class_or_shift >= CLASSES)
        __abort_saying("free or realloc: the pointer is invalid or was already freed");
    return header;
}

static char *end_of(struct header *block)
{
    return (char *)(block + 1) + capacity_of(block->class_or_shift);
}

// Every block comes back here.
static void release(void *pointer)
{
    if (!pointer)
        return;
    if (THREAD_BLOCK->checks_heap) {
        kernel_call(RP_SYS_FREE, (long)pointer, 0, 0);
        return;
    }
    lock_internal(&heap);
    struct header *block = block_of(pointer);
    if (pointer != block + 1)
        ((struct header *)pointer)[-1].state = 0;
    struct header **list = &heap.free[block->class_or_shift];
    block->next_free = *list;
    *list = block;
    unlock_heap(&heap, block + 1, 0, capacity_of(block->class_or_shift));
}

// A program may replace the public names with functions that call the aliases below, so those
// must not call the public names in turn.
void free(void *pointer)
{
    release(pointer);
}

void *malloc(size_t size)
{
    return allocate(size, ALIGNMENT, 0);
}

static size_t saturating_product(size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

void *calloc(size_t count, size_t size)
{
    return allocate(saturating_product(count, size), ALIGNMENT, 1);
}

size_t malloc_usable_size(void *pointer)
{
    if (!pointer)
        return 0;
    if (THREAD_BLOCK->checks_heap)
        return kernel_call(RP_SYS_BLOCK_SIZE, (long)pointer, 0, 0);
    lock_internal(&heap);
    size_t size = end_of(block_of(pointer)) - (char *)pointer;
    unlock_internal(&heap);
    return size;
}

static void *reallocate_checked(void *pointer, size_t size)
{
    struct reply old = kernel_reply(RP_SYS_RESIZE, (long)pointer, size, 0, 0);
    if (old.extra)
        return pointer;
    void *moved = allocate(size, ALIGNMENT, 0);
    if (moved) {
        memcpy(moved, pointer, size < (size_t)old.result ? size : (size_t)old.result);
        release(pointer);
    }
    return moved;
}

void *realloc(void *pointer, size_t size)
{
    if (!pointer)
        return allocate(size, ALIGNMENT, 0);
    if (!size) {
        release(pointer);
        return NULL;
    }
    if (THREAD_BLOCK->checks_heap)
        return reallocate_checked(pointer, size);
    size_t capacity = malloc_usable_size(pointer);
    if (size <= capacity)
        return pointer;
    // Outgrown blocks are not joined, so doubling keeps a growing buffer's waste below its size.
    void *moved = allocate(size < 2 * capacity ? 2 * capacity : size, ALIGNMENT, 0);
    if (moved || (moved = allocate(size, ALIGNMENT, 0))) {
        memcpy(moved, pointer, capacity);
        release(pointer);
    }
    return moved;
}

void *reallocarray(void *pointer, size_t count, size_t size)
{
    return realloc(pointer, saturating_product(count, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    if (alignment & (alignment - 1)) {
        errno = EINVAL;
        return NULL;
    }
    return allocate(size, alignment < ALIGNMENT ? ALIGNMENT : alignment, 0);
}

void *memalign(size_t alignment, size_t size)
{
    size_t power = ALIGNMENT;
    while (power < alignment && power < RP_USER_END)
        power *= 2;
    return allocate(size, power, 0);
}

int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *pointer = aligned_alloc(alignment, size);
    if (!pointer)
        return ENOMEM;
    *result = pointer;
    return 0;
}

void *valloc(size_t size)
{
    return aligned_alloc(PAGE, size);
}

ALIAS(__libc_malloc, malloc);
ALIAS(__libc_calloc, calloc);
ALIAS(__libc_realloc, realloc);
ALIAS(__libc_free, free);
