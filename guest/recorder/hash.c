// Block buffering for BLAKE3 and SHA-256, and all of FNV-1a-256.
#include "hash.h"

static const uint64_t fnv_offset_basis[4] = {
    0x1023b4c8caee0535,
    0xc8b1536847b6bbb3,
    0x2d98c384c4e576cc,
    0xdd268dbcaac55036,
};

// Multiplies by the prime 2^168 + 0x163.
static void fnv_add(uint64_t limbs[4], uint8_t byte)
{
    limbs[0] ^= byte;
    uint64_t shifted[4] = {0, 0, limbs[0] << 40, limbs[1] << 40 | limbs[0] >> 24};
    unsigned __int128 carry = 0;
    for (unsigned index = 0; index < 4; index++) {
        carry += (unsigned __int128)limbs[index] * 0x163 + shifted[index];
        limbs[index] = carry;
        carry >>= 64;
    }
}

void rp_hash_start(struct rp_hasher *hasher, enum rp_algorithm algorithm)
{
    hasher->algorithm = algorithm;
    hasher->length = 0;
    if (algorithm == RP_HASH_BLAKE3)
        rp_blake3_start(hasher);
    else if (algorithm == RP_HASH_SHA256)
        rp_sha256_start(hasher);
    else
        __builtin_memcpy(hasher->limbs, fnv_offset_basis, sizeof fnv_offset_basis);
}

void rp_hash_add(struct rp_hasher *hasher, const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    if (hasher->algorithm == RP_HASH_FNV1A256) {
        while (size--)
            fnv_add(hasher->limbs, *next++);
        return;
    }
    while (size) {
        if (rp_hash_pending(hasher) == 64)
            (hasher->algorithm == RP_HASH_BLAKE3 ? rp_blake3_block : rp_sha256_block)(hasher);
        size_t filled = hasher->length % 64;
        size_t piece = size < 64 - filled ? size : 64 - filled;
        __builtin_memcpy(hasher->block + filled, next, piece);
        hasher->length += piece;
        next += piece;
        size -= piece;
    }
}

void rp_hash_end(struct rp_hasher *hasher, uint8_t digest[RP_DIGEST_SIZE])
{
    if (hasher->algorithm == RP_HASH_BLAKE3)
        rp_blake3_end(hasher, digest);
    else if (hasher->algorithm == RP_HASH_SHA256)
        rp_sha256_end(hasher, digest);
    else
        for (unsigned index = 0; index < RP_DIGEST_SIZE; index++)
            digest[index] = hasher->limbs[3 - index / 8] >> (56 - index % 8 * 8);
}
