"""The kernel's notes on the steps of a run, from which a story is chosen.

guest/search/protocol.h says what each field holds.
"""

from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import NamedTuple

import numpy as np

from ringprint.recording.context import MAX_CPUS
from ringprint.recording.layout import Entries

FRAMES_A_NOTE = 6
LONGEST_SET_UP_TOLD = 1_000_000  # steps
_MOST_NOTES = 1_500_000  # 100 MB. Beyond that, the earlier ones are thinned out
_AROUND_A_DEPARTURE = 512


class NoteKind(IntEnum):
    STEP = 0
    GAP = 1
    PREEMPTED = 2
    SPINS = 3
    LEAVES = 4
    OVERDUE = 5
    LAST = 6
    SLICE = 7
    SPURIOUS = 8
    SKIPS = 9
    REUSES = 10
    STALE = 11
    OVERTAKEN = 12
    COPIES = 13
    RETURNS = 14
    PENDING = 15
    STUCK = 16
    FRAMES = 17
    BEGINS = 18


PREEMPTIONS = (NoteKind.PREEMPTED, NoteKind.OVERDUE)
ANSWERS = (NoteKind.SPURIOUS, NoteKind.SKIPS, NoteKind.REUSES, NoteKind.STALE, NoteKind.OVERTAKEN)


class Trait(IntFlag):
    ACCESS = 1
    VALUE = 2
    HIDDEN = 4
    INTERNAL = 8
    LIBRARY = 16
    OWN_STACK = 32


class Note(NamedTuple):
    address: int
    value: int
    argument: int
    thread: int
    pc: int
    what: int
    kind: int
    traits: int
    frame_words: int = 0
    stack: int = 0
    own_step: int = 0
    step: int = 0
    event: int = 0
    owner_pc: int = 0
    owner_offset: int = 0

    @property
    def is_access(self) -> bool:
        return bool(self.traits & Trait.ACCESS)

    @property
    def next_event(self) -> tuple[int, int]:
        """The CPU and an id."""
        return self.event % MAX_CPUS, self.event // MAX_CPUS

    @property
    def call(self) -> int:
        return 0 if self.is_access else self.what

    @property
    def result(self) -> int | None:
        """Of a call."""
        return self.value - (self.value >> 63 << 64) if self.traits & Trait.VALUE else None


_FORMATS = ["<u8"] * 3 + ["<u4"] * 3 + ["u1", "u1", "<u2"] + ["<u4"] * 5 + ["<i4"]
NOTE = np.dtype(list(zip(Note._fields, _FORMATS, strict=True)))


@dataclass(frozen=True)
class Notes:
    steps: Entries
    frames: Entries  # the notes of that kind, in the order of their stacks

    def at(self, index: int) -> Note:
        return Note(*self.steps[index].tolist())

    def pcs(self, note: Note) -> list[int]:
        """Its call stack, from the innermost call out."""
        rows = self.frames[self.frames["stack"] == note.stack]
        pcs = rows.view("<u4").reshape(len(rows), NOTE.itemsize // 4)[:, :FRAMES_A_NOTE]
        return [pc for pc in pcs.ravel().tolist() if pc] or [note.pc]


class NoteReader:
    """Takes them as they arrive, and keeps its memory bounded however long the run is."""

    def __init__(self) -> None:
        self._steps: list[Entries] = [np.empty(0, NOTE)]
        self._frames: list[Entries] = [np.empty(0, NOTE)]
        self._step_count = self._frame_count = 0

    def feed(self, data: bytes) -> None:
        notes = np.frombuffer(data, NOTE)
        is_frames = notes["kind"] == NoteKind.FRAMES
        if is_frames.any():
            self._frames.append(notes[is_frames])
            self._frame_count += len(self._frames[-1])
            notes = notes[~is_frames]
        for at in np.flatnonzero(notes["kind"] == NoteKind.BEGINS):
            if not notes["value"][at]:  # the run repeats its set-up
                self._steps, self._step_count, notes = [], 0, notes[at:]
        self._steps.append(notes)
        self._step_count += len(notes)
        if self._step_count > _MOST_NOTES or self._frame_count > _MOST_NOTES:
            steps, frames = _thinned(_joined(self._steps)), _joined(self._frames)
            is_kept = np.isin(frames["stack"], steps["stack"])
            is_kept[-_MOST_NOTES // 8 :] = True  # the kernel may refer to these again
            self._steps, self._frames = [steps], [frames[is_kept][-_MOST_NOTES // 2 :]]
            self._step_count, self._frame_count = len(steps), len(self._frames[0])

    def finish(self) -> Notes:
        return Notes(_joined(self._steps), _joined(self._frames))


def _joined(parts: list[Entries]) -> Entries:
    return np.concatenate([each.view("u1") for each in parts]).view(NOTE)  # far faster as bytes


def _thinned(notes: Entries) -> Entries:
    """Keeps the latest, those around a departure, and each thread's first and last of a kind."""
    count = _MOST_NOTES // 4
    is_kept = np.zeros(len(notes), bool)
    keys = notes["address"] ^ (notes["thread"].astype("u8") << 20 ^ notes["what"]) << np.uint64(36)
    order = keys.argsort(kind="stable")
    changes = np.diff(keys[order]) != 0
    ends = np.sort(order[np.append(changes, True) | np.append(True, changes)])
    is_call = notes["traits"][ends] & Trait.ACCESS == 0
    is_kept[ends[is_call][-count // 2 :]] = is_kept[ends[~is_call][-count:]] = True
    is_kept[-count:] = True
    for at in np.flatnonzero(np.isin(notes["kind"], (*PREEMPTIONS, *ANSWERS)))[-64:]:
        is_kept[max(at - _AROUND_A_DEPARTURE, 0) : at + _AROUND_A_DEPARTURE] = True
    return notes[is_kept]
