// Prints the recorder's own three digests of each message on stdin, which has a length before each.
#include <stdio.h>

#include "hash.h"

static uint8_t message[1 << 17];

static void print_digest(enum rp_algorithm algorithm, size_t size)
{
    struct rp_hasher hasher;
    uint8_t digest[RP_DIGEST_SIZE];
    rp_hash_start(&hasher, algorithm);
    // In pieces of growing size, so that they end at many places in a block.
    for (size_t done = 0, piece = 1; done < size; done += piece, piece += 7)
        rp_hash_add(&hasher, message + done, piece < size - done ? piece : size - done);
    rp_hash_end(&hasher, digest);
    for (unsigned index = 0; index < sizeof digest; index++)
        printf("%02x", digest[index]);
    putchar(' ');
}

int main(void)
{
    uint32_t size;
    while (fread(&size, sizeof size, 1, stdin) == 1) {
        if (size > sizeof message || fread(message, 1, size, stdin) != size)
            return 1;
        print_digest(RP_HASH_BLAKE3, size);
        print_digest(RP_HASH_SHA256, size);
        print_digest(RP_HASH_FNV1A256, size);
        putchar('\n');
    }
    return 0;
}
