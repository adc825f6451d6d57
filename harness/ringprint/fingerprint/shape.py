"""How streams combine into components, and components into the fingerprint."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from ringprint.fingerprint.hashes import Hash
from ringprint.fingerprint.merkle import Tree, node_hash
from ringprint.layout import COMPONENTS, Lane


def label(lane: Lane, cpu: int, cpus: int, entries: int, root: bytes) -> bytes:
    """The leaf that stands for one CPU's stream in its component's tree."""
    return struct.pack("<16sIIQ32s", lane.label.encode(), cpu, cpus, entries, root)


def component_tree(hash_: Hash, lane: Lane, streams: Sequence[tuple[int, bytes]]) -> Tree:
    """Takes each CPU's number of entries and stream root."""
    cpus = len(streams)
    return Tree(hash_, (label(lane, cpu, cpus, *stream) for cpu, stream in enumerate(streams)))


@dataclass(frozen=True)
class Fingerprint:
    """The named nodes at the top of the tree, in hexadecimal."""

    root: str
    state: str
    machine: str
    components: dict[str, str]

    @classmethod
    def of(cls, hash_: Hash, roots: Sequence[bytes]) -> "Fingerprint":
        """Takes the roots of the seven components, in the order of their lanes."""

        def join(left: bytes, right: bytes) -> bytes:
            return node_hash(hash_, left, right)

        event, syscall, lock, context, memory, registers, io = roots
        state = join(join(event, syscall), join(lock, context))
        machine = join(join(memory, registers), io)
        components = {lane.label: roots[lane].hex() for lane in COMPONENTS}
        return cls(join(state, machine).hex(), state.hex(), machine.hex(), components)
