"""Hashes and Merkle trees, as docs/internals/fingerprint.md defines them. It reads no file."""

import hashlib
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from blake3 import blake3

from ringprint.recording.context import Algorithm
from ringprint.recording.layout import COMPONENTS, Lane

Hash = Callable[[bytes], bytes]
DIGEST_SIZE = 32

_FNV_BASIS = 0xDD268DBCAAC550362D98C384C4E576CCC8B1536847B6BBB31023B4C8CAEE0535
_FNV_PRIME = 2**168 + 0x163
_FNV_MASK = 2**256 - 1

ABSENT = bytes(DIGEST_SIZE)  # stands in the tree for a component that a run cannot have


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


def leaf_hash(hash_: Hash, data: bytes | memoryview) -> bytes:
    # The copy pays: BLAKE3 is much faster over one buffer than over a byte and then the rest.
    return hash_(b"\x00" + data)


def node_hash(hash_: Hash, left: bytes, right: bytes) -> bytes:
    return hash_(b"\x01" + left + right)


def _left_size(size: int) -> int:
    """The largest power of two below `size`."""
    return 1 << (size - 1).bit_length() - 1


class Tree:
    """Keeps the digest of every complete subtree, and none of the data."""

    def __init__(self, hash_: Hash, leaves: Iterable[bytes] = ()) -> None:
        self._hash = hash_
        self._levels = [bytearray()]  # level n: the subtrees of 2^n leaves, end to end
        for data in leaves:
            self.append(data)

    def __len__(self) -> int:
        return len(self._levels[0]) // DIGEST_SIZE

    def append(self, data: bytes | memoryview) -> None:
        self.append_hash(leaf_hash(self._hash, data))

    def append_hash(self, digest: bytes) -> None:
        for level in self._levels:
            level += digest
            if len(level) % (2 * DIGEST_SIZE):
                return
            digest = self._hash(b"\x01" + level[-2 * DIGEST_SIZE :])
        self._levels.append(bytearray(digest))

    def root(self) -> bytes:
        return self._subtree(0, len(self)) if len(self) else self._hash(b"")

    def leaves(self, start: int, stop: int) -> bytes:
        """The hashes of those leaves in the range that exist, end to end."""
        return bytes(self._levels[0][start * DIGEST_SIZE : stop * DIGEST_SIZE])

    def path(self, index: int) -> list[bytes]:
        """The siblings of a leaf and of its ancestors, from the bottom up."""
        if not 0 <= index < len(self):
            raise IndexError(index)
        siblings = []
        start, size = 0, len(self)
        while size > 1:
            left = _left_size(size)
            if index < start + left:
                siblings.append(self._subtree(start + left, size - left))
                size = left
            else:
                siblings.append(self._subtree(start, left))
                start, size = start + left, size - left
        return siblings[::-1]

    def common_leaves(self, other: "Tree") -> int:
        """How many leaves both trees start with, found with one comparison for each level."""
        limit = min(len(self), len(other))
        same = 0
        for height in reversed(range(limit.bit_length())):
            size = 1 << height
            if same + size <= limit and self._subtree(same, size) == other._subtree(same, size):
                same += size
        return same

    def _subtree(self, start: int, size: int) -> bytes:
        if size.bit_count() == 1:
            at = start // size * DIGEST_SIZE
            return bytes(self._levels[size.bit_length() - 1][at : at + DIGEST_SIZE])
        left = _left_size(size)
        return node_hash(
            self._hash, self._subtree(start, left), self._subtree(start + left, size - left)
        )


def root_from_path(hash_: Hash, leaf: bytes, index: int, size: int, path: Sequence[bytes]) -> bytes:
    """The root that a leaf's hash and path lead to. Raises ValueError if they fit no such tree."""
    if not 0 <= index < size:
        raise ValueError(f"a tree of {size} leaves has no leaf {index}")
    if any(len(digest) != DIGEST_SIZE for digest in (leaf, *path)):
        raise ValueError(f"a digest is not {DIGEST_SIZE} bytes long")
    on_the_left = []
    while size > 1:
        left = _left_size(size)
        on_the_left.append(index < left)
        index, size = (index, left) if index < left else (index - left, size - left)
    if len(path) != len(on_the_left):
        raise ValueError(f"the path has {len(path)} digests and needs {len(on_the_left)}")
    for sibling, is_left in zip(path, reversed(on_the_left), strict=True):
        leaf = node_hash(hash_, leaf, sibling) if is_left else node_hash(hash_, sibling, leaf)
    return leaf


def label(lane: Lane, cpu: int, cpus: int, entries: int, root: bytes) -> bytes:
    """The leaf that stands for one CPU's stream in its component's tree."""
    return struct.pack("<16sIIQ32s", lane.label.encode(), cpu, cpus, entries, root)


def component_tree(hash_: Hash, lane: Lane, streams: Sequence[tuple[int, bytes]]) -> Tree:
    """Takes each CPU's number of entries and stream root."""
    cpus = len(streams)
    return Tree(hash_, (label(lane, cpu, cpus, *stream) for cpu, stream in enumerate(streams)))


@dataclass(frozen=True)
class Fingerprint:
    """The named nodes at the top of the tree, in hexadecimal. None is an absent one."""

    root: str
    state: str | None
    machine: str
    components: dict[str, str | None]

    @property
    def nodes(self) -> dict[str, str | None]:
        """All of them, by the names that users see."""
        inner = {"fingerprint": self.root, "state": self.state, "machine": self.machine}
        return inner | self.components

    @classmethod
    def of(cls, hash_: Hash, roots: Sequence[bytes | None]) -> "Fingerprint":
        """Takes the roots of the seven components, in the order of their lanes."""

        def join(left: bytes, right: bytes) -> bytes:
            return node_hash(hash_, left, right)

        event, syscall, lock, context, memory, registers, io = (root or ABSENT for root in roots)
        state = join(join(event, syscall), join(lock, context))
        machine = join(join(memory, registers), io)
        texts = [root.hex() if root else None for root in roots]
        components = {lane.label: texts[lane] for lane in COMPONENTS}
        shown = state.hex() if any(texts[: Lane.MEMORY]) else None
        return cls(join(state, machine).hex(), shown, machine.hex(), components)
