"""How streams combine into components, and components into the fingerprint."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from ringprint.fingerprint.hashes import DIGEST_SIZE, Hash
from ringprint.fingerprint.merkle import Tree, node_hash
from ringprint.layout import COMPONENTS, Lane

ABSENT = bytes(DIGEST_SIZE)  # stands in the tree for a component that a run cannot have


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
