"""What the plugin is told of an image's variation, and answers. plugin/holds.h matches this."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from ringprint.recording.context import MAX_HOLDS, Variation

_CONFLICT = struct.Struct("=2Q8I")
_NOTE = struct.Struct("=6Q")


class Conflict(NamedTuple):
    """An instruction of the kernel's that touched what another vCPU did, in one run."""

    site: int
    pc: int
    first: int  # of its executions, from 0, the first and the last that did
    last: int
    executions: int
    partners: tuple[int, ...]  # some of the sites that it conflicted with


class NoteKind(IntEnum):
    HELD = 0
    RELEASED = 1
    ACCESS = 2
    HELD_ACCESS = 3  # the one that a vCPU was held before


class Note(NamedTuple):
    kind: NoteKind
    cpu: int
    pc: int
    address: int
    size: int
    verb: str
    value: int  # after the access
    instructions: int  # at the start of its turn


def packed(
    variation: Variation,
    *,
    watches: bool = False,
    learns: bool = False,
    told: Sequence[int] | None = None,
) -> bytes:
    """With `told`, there are notes on the holds and on each access to those addresses.

    Conflicts and notes need `watches`, in every run of the machine.
    """
    holds = [word for each in variation.holds for word in (each.site, each.skips, each.length)]
    words = [
        *(variation.start, variation.seed, variation.slice, len(variation.holds)),
        *_padded(holds, 3 * MAX_HOLDS),
        *(watches, learns, told is not None),
        *_padded(told or (), MAX_HOLDS),
    ]
    return struct.pack(f"={len(words)}Q", *words)


def read_conflicts(data: bytes) -> list[Conflict]:
    """In the order of their sites, since the plugin's depends on its earlier runs."""
    return sorted(
        Conflict(site, pc, first, last, max(loads, stores), tuple(filter(None, partners)))
        for site, pc, first, last, loads, stores, *partners in _CONFLICT.iter_unpack(data)
    )


def read_note(kind: int, data: bytes) -> Note:
    cpu, pc, address, size, value, count = _NOTE.unpack(data)
    verb = "writes" if size % 2 else "reads"
    return Note(NoteKind(kind), cpu, pc, address, size // 2, verb, value, count)


def _padded(words: Sequence[int], count: int) -> list[int]:
    return [*words, *[0] * (count - len(words))]
