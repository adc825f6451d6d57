// The malloc family, with blocks that one thread allocates, another grows and a third frees.
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 3,
    BLOCKS = 40
};

static pthread_barrier_t barrier;
static unsigned char *blocks[THREADS][BLOCKS];

static size_t size_of(int block)
{
    return 1 + block * block * 37 % 700;
}

static long count_other_than(int value, const unsigned char *bytes, size_t size)
{
    long count = 0;
    for (size_t i = 0; i < size; i++)
        count += bytes[i] != value;
    return count;
}

static void *hand_round(void *argument)
{
    int id = (intptr_t)argument, next = (id + 1) % THREADS, last = (id + 2) % THREADS;
    long wrong = 0;
    for (int i = 0; i < BLOCKS; i++) {
        blocks[id][i] = memset(malloc(size_of(i)), id * BLOCKS + i, size_of(i));
        wrong += (uintptr_t)blocks[id][i] % 16 != 0;
    }
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < BLOCKS; i++)
        blocks[next][i] = realloc(blocks[next][i], 3 * size_of(i));
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < BLOCKS; i++) {
        wrong += count_other_than(last * BLOCKS + i, blocks[last][i], size_of(i));
        free(blocks[last][i]);
        unsigned char *cleared = calloc(size_of(i), 3); // likely the block just freed
        wrong += count_other_than(0, cleared, 3 * size_of(i));
        free(cleared);
    }
    return (void *)wrong;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, hand_round, (void *)i);
    for (int i = 0; i < THREADS; i++) {
        void *wrong;
        pthread_join(threads[i], &wrong);
        printf("thread %d: %ld wrong\n", i, (long)wrong);
    }

    // Volatile, or the compiler answers these questions without asking the library.
    void *volatile block = aligned_alloc(4096, 8192);
    printf("aligned %d, usable %d\n", (uintptr_t)block % 4096 == 0,
           malloc_usable_size(block) >= 8192);
    free(block);
    void *aligned = NULL;
    printf("posix_memalign %d", posix_memalign(&aligned, 256, 10));
    block = aligned;
    printf(" %d", (uintptr_t)block % 256 == 0);
    free(block);
    printf(" %d\n", posix_memalign(&aligned, 3, 10) == EINVAL);

    volatile size_t huge = SIZE_MAX / 2;
    block = malloc(huge);
    printf("too large %d", block == NULL);
    block = calloc(huge, 4);
    printf(" %d\n", block == NULL);

    volatile char *large = realloc(NULL, 16 << 20);
    large[0] = 1;
    large[(16 << 20) - 1] = 2;
    printf("large %d\n", large[0] + large[(16 << 20) - 1]);
    free((void *)large);
    free(NULL);
    return 0;
}
