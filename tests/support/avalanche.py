"""Measures how many of a digest's 256 bits one flipped input bit changes. Run it for the table."""

import random
from statistics import mean

from ringprint.recording.fingerprint import bits_flipped, hash_function

MESSAGE_BYTES = 256
DISTANCES = (1, 2, 8, 16, 32, 64)


def avalanche(algorithm, from_end, trials):
    """The mean over seeded random messages, for a bit in the byte that far from the end."""
    hash_, generator, counts = hash_function(algorithm), random.Random(from_end), []
    for _ in range(trials):
        message = bytearray(generator.randbytes(MESSAGE_BYTES))
        before = hash_(bytes(message))
        message[-from_end] ^= 1 << generator.randrange(8)
        counts.append(bits_flipped(before.hex(), hash_(bytes(message)).hex()))
    return mean(counts)


if __name__ == "__main__":
    print("byte from the end", *DISTANCES, sep="\t")
    for name in ("blake3", "sha256", "fnv1a256"):
        print(f"{name:17}", *(f"{avalanche(name, at, 2000):.1f}" for at in DISTANCES), sep="\t")
