// Errors of the heap, and what only looks like one. cases.h says how to run them.
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>
#include <wchar.h>

#include "cases.h"

struct job {
    char padding[500];
    int result;
};
static struct job *_Atomic current;

static void *finish_job(void *unused)
{
    struct job *job = current;
    if (job)
        job->result = 1; // check_then_use: write
    return unused;
}

// It takes a preemption, before an access far into the block that conflicts with no other access.
CASE(check_then_use)
{
    struct job *job = current = malloc(sizeof *job); // check_then_use: allocate
    pthread_t thread = start(finish_job, NULL);
    current = NULL;
    if (bug)
        free(job); // check_then_use: free
    join(thread);
    if (!bug)
        free(job);
}

CASE(after_another_malloc)
{
    int *old = opaque(malloc(sizeof *old)), *stale = opaque(old); // after_another_malloc: allocate
    free(old);                                                    // after_another_malloc: free
    int *new = opaque(malloc(sizeof *new));
    *(volatile int *)(bug ? stale : new) = 1; // after_another_malloc: write
    free(new);
}

CASE(across_realloc)
{
    char *old = opaque(calloc(1, 10)), *stale = opaque(old); // across_realloc: allocate
    char *new = opaque(realloc(old, 11));                    // across_realloc: free
    assert(!*(bug ? stale : new));                           // across_realloc: read
    free(new);
}

CASE(locked_after_free)
{
    pthread_mutex_t *lock = opaque(calloc(1, sizeof *lock)); // locked_after_free: allocate
    if (bug)
        free(opaque(lock));   // locked_after_free: free
    pthread_mutex_lock(lock); // locked_after_free: lock
    pthread_mutex_unlock(lock);
    free(lock);
}

CASE(twice)
{
    void *block = opaque(malloc(8)); // twice: allocate
    if (bug)
        free(opaque(block)); // twice: free (earlier)
    free(block);             // twice: free
}

CASE(realloc_after_free)
{
    void *block = opaque(malloc(8)); // realloc_after_free: allocate
    if (bug)
        free(opaque(block));         // realloc_after_free: free (earlier)
    free(opaque(realloc(block, 4))); // realloc_after_free: free
}

CASE(inner_pointer)
{
    char *block = opaque(malloc(64)); // inner_pointer: allocate
    free(block + 16 * bug);           // inner_pointer: free
}

CASE(local_variable)
{
    int local;
    free(bug ? opaque(&local) : NULL); // local_variable: free
}

CASE(one_past)
{
    volatile char *block = opaque(malloc(5)); // one_past: allocate
    block[4 + bug] = 1;                       // one_past: write
    free((void *)block);
}

CASE(one_before)
{
    free(opaque(malloc(16)));
    volatile int *block = opaque(malloc(16)); // one_before: allocate
    block[-bug] = 1;                          // one_before: write
    free((void *)block);
}

CASE(far_past)
{
    volatile long *block = opaque(malloc(80)); // far_past: allocate
    block[bug ? 5000 : 9] = 1;                 // far_past: write
    free((void *)block);
}

CASE(empty_block)
{
    volatile char *block = opaque(malloc(!bug)); // empty_block: allocate
    (void)*block;                                // empty_block: read
    free((void *)block);
}

CASE(shrunk)
{
    volatile char *block = opaque(realloc(opaque(malloc(100)), 50)); // shrunk: allocate
    block[49 + bug] = 1;                                             // shrunk: write
    free((void *)block);
}

CASE(aligned)
{
    volatile char *block = opaque(aligned_alloc(4096, 100)); // aligned: allocate
    assert((uintptr_t)block % 4096 == 0);
    block[-bug] = 1; // aligned: write
    free((void *)block);
}

CASE(no_room_for_nul)
{
    const char *text = opaque("sixteen letters!");
    char *copy = opaque(malloc(strlen(text) + !bug)); // no_room_for_nul: allocate
    strcpy(copy, opaque(text));                       // no_room_for_nul: write
    free(opaque(copy));
}

CASE(unterminated)
{
    char *text = opaque(malloc(5)); // unterminated: allocate
    memcpy(text, bug ? "hello" : "hell", 5);
    assert(strlen(opaque(text)) < 6); // unterminated: read
    free(text);
}

CASE(copied_from)
{
    static char copy[8];
    char *block = opaque(calloc(1, 7));   // copied_from: allocate
    memcpy(copy, block, 7 + (size_t)bug); // copied_from: read
    opaque(copy);
    free(block);
}

CASE(system_call)
{
    int ends[2];
    char *block = opaque(malloc(3 + !bug)); // system_call: allocate
    assert(!pipe(ends) && write(ends[1], "four", 4) == 4);
    assert(read(ends[0], block, 100) == 4); // system_call: write
    free(block);
}

static int *volatile lent;
static sem_t is_lent, is_returned;

static void *lend(void *unused)
{
    int local;
    lent = &local;
    sem_post(&is_lent);
    if (!bug)
        sem_wait(&is_returned);
    return unused; // ended_thread: thread_exit
}

static void *borrow(void *unused)
{
    *lent = 1; // ended_thread: write
    sem_post(&is_returned);
    return unused;
}

// The borrower would get the very stack that the lender has left, were that not held back.
CASE(ended_thread)
{
    pthread_t lender = start(lend, NULL);
    sem_wait(&is_lent);
    if (bug)
        join(lender);
    join(start(borrow, NULL));
    if (!bug)
        join(lender);
}

static void *_Atomic latest;

static void *replace_block(void *unused)
{
    free(atomic_exchange(&latest, NULL));
    latest = malloc(8);
    return unused;
}

// No freed memory is touched, and the bug needs the same address to come back.
CASE(same_address_again)
{
    uintptr_t first = (uintptr_t)(latest = malloc(8));
    join(start(replace_block, NULL));
    assert(!bug || (uintptr_t)latest != first);
}

// The rest have no bug.

CASE(strings_of_every_length)
{
    if (bug)
        return;
    for (size_t length = 0; length < 18; length++) {
        char *text = opaque(malloc(length + 1)), *copy = opaque(malloc(length + 1)), line[32];
        memset(text, 'a', length);
        text[length] = 0;
        assert(strlen(text) == length && strnlen(text, 99) == length && !strchr(text, 'b'));
        assert(memchr(opaque(text), 0, 99) == text + length && !strstr(text, "aaaaaab"));
        assert(!memmem(text, length + 1, "ab", 2) && !strpbrk(text, "xy"));
        assert(stpcpy(copy, text) == copy + length && strlcpy(line, copy, 32) == length);
        assert(!strcmp(strncpy(line, text, 32), text) && memccpy(line, text, 0, 32));
        assert(snprintf(line, 32, "%s", text) == (int)length && mbstowcs(NULL, text, 0) == length);
        free(opaque(strdup(text)));
        free(copy);
        free(text);
    }
}

CASE(blocks_keep_their_bytes)
{
    unsigned char *block = NULL;
    for (size_t size = 1, old = 0; size < 700; old = size, size += 1 + size / 16) {
        block = opaque(realloc(block, size));
        assert(!old || (block[0] == 1 && block[old - 1] == (unsigned char)old));
        block[malloc_usable_size(block) - 1] = size;
    }
    free(block);
    for (int round = 0; round < 12; round++) {
        long *large = opaque(calloc(1, 9000 + 8 * (round == 11)));
        assert(!large[0] && !large[1124]);
        large[0] = large[1124] = 1;
        free(opaque(large));
    }
    errno = 0;
    assert(!opaque(malloc((size_t)opaque((void *)-1))) && errno == ENOMEM);
    for (int round = 0; round < 8; round++) { // together, these are more than the guest has
        void *huge = opaque(malloc(200 << 20));
        assert(huge);
        free(huge);
    }
}
