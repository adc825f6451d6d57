// BLAKE3's plain hash, with a 32-byte output.
#include "hash.h"

#define CHUNK_SIZE 1024
enum {
    CHUNK_START = 1,
    CHUNK_END = 2,
    PARENT = 4,
    ROOT = 8
};

#define rotate rp_rotate
#define MIX(a, b, c, d, word)              \
    do {                                   \
        v[a] += v[b] + m[order[word]];     \
        v[d] = rotate(v[d] ^ v[a], 16);    \
        v[c] += v[d];                      \
        v[b] = rotate(v[b] ^ v[c], 12);    \
        v[a] += v[b] + m[order[word + 1]]; \
        v[d] = rotate(v[d] ^ v[a], 8);     \
        v[c] += v[d];                      \
        v[b] = rotate(v[b] ^ v[c], 7);     \
    } while (0)

static const uint32_t initial[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                    0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

static void compress(uint32_t value[8], const void *block, uint64_t counter, uint32_t size,
                     uint32_t flags)
{
    static const uint8_t permutation[16] = {2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8};
    uint8_t order[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    uint32_t m[16], v[16] = {[12] = counter, counter >> 32, size, flags};
    __builtin_memcpy(m, block, sizeof m);
    __builtin_memcpy(v, value, 32);
    __builtin_memcpy(v + 8, initial, 16);
#pragma GCC unroll 7
    for (unsigned round = 0; round < 7; round++) {
        MIX(0, 4, 8, 12, 0);
        MIX(1, 5, 9, 13, 2);
        MIX(2, 6, 10, 14, 4);
        MIX(3, 7, 11, 15, 6);
        MIX(0, 5, 10, 15, 8);
        MIX(1, 6, 11, 12, 10);
        MIX(2, 7, 8, 13, 12);
        MIX(3, 4, 9, 14, 14);
#pragma GCC unroll 16
        for (unsigned word = 0; word < 16; word++)
            order[word] = permutation[order[word]];
    }
    for (unsigned word = 0; word < 8; word++)
        value[word] = v[word] ^ v[word + 8];
}

// Replaces `right` by the parent of `left` and `right`.
static void join(const uint32_t left[8], uint32_t right[8], uint32_t flags)
{
    uint32_t block[16];
    __builtin_memcpy(block, left, 32);
    __builtin_memcpy(block + 8, right, 32);
    __builtin_memcpy(right, initial, 32);
    compress(right, block, 0, sizeof block, PARENT | flags);
}

void rp_blake3_start(struct rp_hasher *hasher)
{
    __builtin_memcpy(hasher->words, initial, sizeof initial);
}

void rp_blake3_block(struct rp_hasher *hasher)
{
    uint64_t chunk = (hasher->length - 64) / CHUNK_SIZE;
    uint32_t offset = (hasher->length - 64) % CHUNK_SIZE;
    uint32_t flags = offset == 0 ? CHUNK_START : offset == CHUNK_SIZE - 64 ? CHUNK_END : 0;
    compress(hasher->words, hasher->block, chunk, 64, flags);
    if (flags != CHUNK_END)
        return;
    unsigned level = 0;
    for (; chunk >> level & 1; level++)
        join(hasher->subtrees[level], hasher->words, 0);
    __builtin_memcpy(hasher->subtrees[level], hasher->words, 32);
    rp_blake3_start(hasher);
}

void rp_blake3_end(struct rp_hasher *hasher, uint8_t digest[RP_DIGEST_SIZE])
{
    unsigned pending = rp_hash_pending(hasher);
    uint64_t start = hasher->length - pending, chunk = start / CHUNK_SIZE;
    uint32_t flags = CHUNK_END | (start % CHUNK_SIZE ? 0 : CHUNK_START) | (chunk ? 0 : ROOT);
    __builtin_memset(hasher->block + pending, 0, 64 - pending);
    compress(hasher->words, hasher->block, chunk, pending, flags);
    for (unsigned level = 0; chunk; chunk >>= 1, level++)
        if (chunk & 1)
            join(hasher->subtrees[level], hasher->words, chunk == 1 ? ROOT : 0);
    __builtin_memcpy(digest, hasher->words, RP_DIGEST_SIZE);
}
