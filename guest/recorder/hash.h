// The three hash functions behind one interface, and Merkle trees that grow by appending.
#pragma once

#include <stddef.h>

#include "layout.h"

#define RP_DIGEST_SIZE 32

struct rp_hasher {
    enum rp_algorithm algorithm;
    uint64_t length;
    uint8_t block[64];
    union {
        uint32_t words[8];
        uint64_t limbs[4]; // FNV's 256-bit integer, least significant first
    };
    uint32_t subtrees[24][8]; // BLAKE3's finished subtrees: enough for 16 GiB
};

void rp_hash_start(struct rp_hasher *hasher, enum rp_algorithm algorithm);
void rp_hash_add(struct rp_hasher *hasher, const void *bytes, size_t size);
void rp_hash_end(struct rp_hasher *hasher, uint8_t digest[RP_DIGEST_SIZE]);

void rp_blake3_start(struct rp_hasher *hasher);
void rp_blake3_block(struct rp_hasher *hasher);
void rp_blake3_end(struct rp_hasher *hasher, uint8_t digest[RP_DIGEST_SIZE]);

void rp_sha256_start(struct rp_hasher *hasher);
void rp_sha256_block(struct rp_hasher *hasher);
void rp_sha256_end(struct rp_hasher *hasher, uint8_t digest[RP_DIGEST_SIZE]);

// To the right, by 1 to 31 bits. Compilers make one instruction of it.
static inline uint32_t rp_rotate(uint32_t word, unsigned bits)
{
    return word >> bits | word << (32 - bits);
}

// How many bytes `block` holds. A full block waits there until more follow, since it may be last.
static inline unsigned rp_hash_pending(const struct rp_hasher *hasher)
{
    return hasher->length ? (hasher->length - 1) % 64 + 1 : 0;
}

// An RFC 9162 tree in the algorithm of rp_config.guest_hash. All zero is an empty one.
struct rp_tree {
    uint64_t length;
    uint32_t leaves;
    struct rp_hasher leaf;
    uint8_t subtrees[32][RP_DIGEST_SIZE]; // of 2^n leaves, where bit n of `leaves` is set
};

void rp_tree_add(struct rp_tree *tree, const void *bytes, size_t size, size_t leaf_size);
