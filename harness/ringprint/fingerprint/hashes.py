"""The three hash functions, each from bytes to a digest of 32 bytes."""

import hashlib
from collections.abc import Callable

from blake3 import blake3

from ringprint.context import Algorithm

Hash = Callable[[bytes], bytes]
DIGEST_SIZE = 32

_FNV_BASIS = 0xDD268DBCAAC550362D98C384C4E576CCC8B1536847B6BBB31023B4C8CAEE0535
_FNV_PRIME = 2**168 + 0x163
_FNV_MASK = 2**256 - 1


def _fnv1a256(data: bytes) -> bytes:
    state = _FNV_BASIS
    for byte in data:
        state = (state ^ byte) * _FNV_PRIME & _FNV_MASK
    return state.to_bytes(DIGEST_SIZE, "big")


_FUNCTIONS: dict[Algorithm, Hash] = {
    "blake3": lambda data: blake3(data).digest(),
    "sha256": lambda data: hashlib.sha256(data).digest(),
    "fnv1a256": _fnv1a256,
}


def hash_function(algorithm: Algorithm) -> Hash:
    return _FUNCTIONS[algorithm]


def bits_flipped(one: str, other: str) -> int:
    """In how many bits two hexadecimal digests differ."""
    return (int(one, 16) ^ int(other, 16)).bit_count()
