// A correct program with long runs, for timing a schedule search: the stress test of a small
// allocator. Each thread carves blocks out of its own arena, fills them, and keeps some for a
// while. It passes others on, and the thread that frees one of those returns it through a lock-free
// list.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    THREADS = 3,
    ROUNDS = 6000,
    CLASSES = 4,
    KEPT = 64,
    MAILBOXES = 32,
    ARENA_WORDS = 1 << 15
};

struct block {
    struct block *next;
    struct arena *home;
    uint64_t class, words[];
};

struct arena {
    struct block *spare[CLASSES];
    _Atomic(struct block *) returned;
    uint64_t used, memory[ARENA_WORDS];
};

static _Atomic(struct block *) mailboxes[MAILBOXES];

static void make_spare(struct arena *arena, struct block *block)
{
    block->next = arena->spare[block->class];
    arena->spare[block->class] = block;
}

static struct block *take(struct arena *arena, uint64_t class)
{
    struct block *block = arena->spare[class] ? NULL : atomic_exchange(&arena->returned, NULL);
    for (struct block *next; block; block = next) {
        next = block->next;
        make_spare(arena, block);
    }
    if ((block = arena->spare[class])) {
        arena->spare[class] = block->next;
        return block;
    }
    block = (struct block *)&arena->memory[arena->used];
    arena->used += sizeof *block / sizeof(uint64_t) + (2 << class);
    assert(arena->used <= ARENA_WORDS);
    block->home = arena;
    block->class = class;
    return block;
}

static void give(struct arena *arena, struct block *block)
{
    for (int index = 0, count = 2 << block->class; index < count; index++)
        assert(block->words[index] == (uintptr_t)block + index);
    struct arena *home = block->home;
    if (home == arena) {
        make_spare(arena, block);
        return;
    }
    struct block *first = atomic_load(&home->returned);
    do
        block->next = first;
    while (!atomic_compare_exchange_weak(&home->returned, &first, block));
}

static void *work(void *arena)
{
    struct block *kept[KEPT] = {0};
    uint64_t random = (uintptr_t)arena;
    for (int round = 0; round < ROUNDS; round++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        uint64_t class = (random >> 60) % CLASSES, place = random >> 40;
        struct block *block = take(arena, class), *old;
        for (int index = 0; index < 2 << class; index++)
            block->words[index] = (uintptr_t)block + index;
        if ((random >> 32) % 4) {
            old = kept[place % KEPT];
            kept[place % KEPT] = block;
        } else {
            old = atomic_exchange(&mailboxes[place % MAILBOXES], block);
        }
        if (old)
            give(arena, old);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, calloc(1, sizeof(struct arena)));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
