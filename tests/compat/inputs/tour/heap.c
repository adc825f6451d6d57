// Checks the malloc family from several threads, and copies of every size and overlap.
#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLOCKS 16

static int is_filled(const unsigned char *bytes, size_t size, unsigned char value)
{
    while (size && bytes[size - 1] == value)
        size--;
    return size == 0;
}

static void *churn(void *id)
{
    unsigned seed = (long)id;
    unsigned char *blocks[BLOCKS] = {0};
    size_t sizes[BLOCKS] = {0};
    for (int round = 0; round < 300; round++) {
        int i = rand_r(&seed) % BLOCKS, mark = (long)id * BLOCKS + i, how = rand_r(&seed) % 3;
        size_t size = 1 + rand_r(&seed) % (1 << round % 11), alignment = 8 << round % 8;
        assert(is_filled(blocks[i], sizes[i], mark));
        if (how == 0) {
            blocks[i] = realloc(blocks[i], size);
            assert(is_filled(blocks[i], size < sizes[i] ? size : sizes[i], mark));
        } else if (how == 1) {
            free(blocks[i]);
            assert(is_filled(blocks[i] = calloc(size, 1), size, 0));
        } else {
            free(blocks[i]);
            assert(posix_memalign((void **)&blocks[i], alignment, size) == 0);
            assert((uintptr_t)blocks[i] % alignment == 0);
        }
        assert((uintptr_t)blocks[i] % 16 == 0 && malloc_usable_size(blocks[i]) >= size);
        memset(blocks[i], mark, sizes[i] = size);
    }
    return NULL;
}

static void check_move(int to, int from, int size)
{
    unsigned char bytes[64];
    for (int i = 0; i < 64; i++)
        bytes[i] = i;
    memmove(bytes + to, bytes + from, size);
    for (int i = 0; i < 64; i++)
        assert(bytes[i] == (i >= to && i < to + size ? i - to + from : i));
}

void tour_heap(void)
{
    pthread_t threads[3];
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, churn, (void *)(i + 1));
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);

    for (int size = 0; size < 40; size++) {
        for (int shift = 1; shift < 24; shift += 7) {
            check_move(shift, 0, size);
            check_move(0, shift, size);
        }
    }

    // Far more than the machine has, unless freed memory is used again.
    for (int i = 0; i < 2000; i++) {
        volatile char *block = malloc(20000000 - i);
        block[0] = 1;
        free((char *)block);
    }

    volatile size_t huge = SIZE_MAX / 2;
    void *volatile result = malloc(huge);
    assert(result == NULL && *(volatile int *)&errno == ENOMEM);
    assert((result = calloc(huge, 4)) == NULL && (result = malloc(0)) != NULL);
    printf("ok");
}
