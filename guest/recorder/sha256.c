// SHA-256.
#include "hash.h"

#define rotate rp_rotate

// The fractional parts of the cube roots of the first 64 primes.
static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

void rp_sha256_start(struct rp_hasher *hasher)
{
    rp_blake3_start(hasher); // the same eight words
}

void rp_sha256_block(struct rp_hasher *hasher)
{
    uint32_t w[64], s[8];
    __builtin_memcpy(w, hasher->block, 64);
    __builtin_memcpy(s, hasher->words, sizeof s);
    for (unsigned t = 0; t < 16; t++)
        w[t] = __builtin_bswap32(w[t]);
    for (unsigned t = 16; t < 64; t++) {
        uint32_t early = w[t - 15], late = w[t - 2];
        w[t] = w[t - 16] + w[t - 7] + (rotate(early, 7) ^ rotate(early, 18) ^ early >> 3) +
               (rotate(late, 17) ^ rotate(late, 19) ^ late >> 10);
    }
    for (unsigned t = 0; t < 64; t++) {
        uint32_t a = s[0], e = s[4];
        uint32_t first = s[7] + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) +
                         ((e & s[5]) ^ (~e & s[6])) + round_constants[t] + w[t];
        uint32_t second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) +
                          ((a & s[1]) ^ (a & s[2]) ^ (s[1] & s[2]));
#pragma GCC unroll 7
        for (unsigned word = 7; word > 0; word--)
            s[word] = s[word - 1];
        s[4] += first;
        s[0] = first + second;
    }
    for (unsigned word = 0; word < 8; word++)
        hasher->words[word] += s[word];
}

void rp_sha256_end(struct rp_hasher *hasher, uint8_t digest[RP_DIGEST_SIZE])
{
    static const uint8_t padding[64] = {0x80};
    uint64_t bits = __builtin_bswap64(hasher->length * 8);
    rp_hash_add(hasher, padding, 64 - (hasher->length + 8) % 64);
    rp_hash_add(hasher, &bits, sizeof bits);
    rp_sha256_block(hasher);
    for (unsigned index = 0; index < RP_DIGEST_SIZE; index++)
        digest[index] = hasher->words[index / 4] >> (24 - index % 4 * 8);
}
