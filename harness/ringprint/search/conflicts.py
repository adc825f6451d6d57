"""Which steps of a run touch the same thing: memory, a lock, a descriptor or a thread.

A step is known by its index among the run's notes.
"""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ringprint.build.accesses import Hook
from ringprint.engines.notes import LONGEST_SET_UP_TOLD, Note, NoteKind, Notes, Trait
from ringprint.recording.layout import LINUX_CALLS, Entries, Sync, Syscall
from ringprint.recording.naming import HEAP, MAPS, STACKS

SIZE_SHIFT = 8  # of a hook
FUTEX, MMAP = LINUX_CALLS + 202, LINUX_CALLS + 9
TAKES = (Sync.LOCK, Sync.READ_LOCK)
OPENS = (Syscall.OPEN, LINUX_CALLS + 257, LINUX_CALLS + 32)
# Linux's, by their numbers: those that take a descriptor first, and others that reach files.
_OF_DESCRIPTORS = (5, 16, 17, 18, 33, 48, 72, 73, 74, 75, 77, 217, 285, 292)
_OF_FILES = (4, 6, 7, 21, 22, 76, 80, 82, 83, 84, 86, 87, 258, 262, 263, 264, 265, 269, 271, 316)
ON_DESCRIPTORS = (
    *(Syscall.WRITE, Syscall.READ, Syscall.CLOSE, Syscall.SEEK),
    *(LINUX_CALLS + number for number in _OF_DESCRIPTORS),
)
ON_FILES = (*OPENS, *ON_DESCRIPTORS, *(LINUX_CALLS + number for number in _OF_FILES))

TAKEN = (NoteKind.STEP, NoteKind.LEAVES, NoteKind.RETURNS, NoteKind.COPIES)
# What is not memory has an address above any memory's.
_OBJECTS, _DESCRIPTORS, _THREADS = (np.uint64(number << 60) for number in (1, 2, 3))
_OF_A_STEP = (*TAKEN[:3], NoteKind.PENDING, NoteKind.STUCK)
_PIECE = 2048
_NARROW = 16  # bytes
_MOST_LOCKING = 256  # operations of a thread's, in which its held locks are looked for


class Block(NamedTuple):
    allocation: int  # the step
    start: int
    size: int


class Conflicts:
    def __init__(self, notes: Notes, marks: Mapping[str, int]) -> None:
        """`marks` are the program's, which tell its code and variables from its libraries'."""
        self.notes = notes
        self._own_code = range(marks["__rp_text_start"], marks["__rp_text_end"])
        self._own_data = [
            range(marks["__rp_data_start"], marks["__rp_data_end"]),
            range(marks["__rp_bss_start"], HEAP),
        ]
        self.note, self.touching = cache(notes.at), cache(self._touching)
        self._with_value = cache(self._find_value)
        self.of_thread = cache(lambda thread: np.flatnonzero(self.threads == thread))
        steps = notes.steps
        self.kinds, self.threads, self.traits, what = (
            steps[name].copy() for name in ("kind", "thread", "traits", "what")
        )
        self.calls = np.where(self.traits & Trait.ACCESS, 0, what)
        hooks = what - self.calls
        self.starts, self.sizes = _spans(steps, self.calls, hooks)
        self.sizes[~np.isin(self.kinds, (*TAKEN, NoteKind.PENDING, NoteKind.STUCK))] = 0
        only_looks = np.isin(self.calls, (0, Sync.JOIN, Sync.SEM_VALUE))
        self.writes = (hooks & Hook.WRITE > 0) | ~only_looks
        self.reads = (hooks & Hook.READ > 0) | ((self.calls > 0) & (self.calls != Syscall.FREE))
        narrow = np.flatnonzero((self.sizes > 0) & (self.sizes <= _NARROW))
        self._sorted = narrow[self.starts[narrow].argsort(kind="stable")]
        self._sorted_starts = self.starts[self._sorted]
        self._wide = np.flatnonzero(self.sizes > _NARROW)
        self.started_at = {self.note(at).address: at for at in self.where(Sync.START)}
        joins = (at for at in self.where(Sync.JOIN) if self.note(at).result == 0)
        self._joined_at = {self.note(at).address: at for at in joins}

    def where(self, *calls: int) -> list[int]:
        return list(
            np.flatnonzero(np.isin(self.calls, calls) & np.isin(self.kinds, TAKEN)).tolist()
        )

    def of_kind(self, *kinds: int) -> list[int]:
        return list(np.flatnonzero(np.isin(self.kinds, kinds)).tolist())

    def _touching(self, start: int, size: int) -> Entries:
        """The steps that overlap a span, in their order."""
        first, end = np.uint64(start), np.uint64(start + size)
        low, high = self._sorted_starts.searchsorted([np.uint64(max(start - _NARROW, 0)), end])
        near = np.concatenate([self._sorted[low:high], self._wide])
        starts = self.starts[near]
        return np.sort(near[(starts < end) & (starts + self.sizes[near] > first)])

    def alike(self, at: int) -> Entries:
        """The steps that touch what this one does, since that memory was last allocated."""
        start, size = int(self.starts[at]), int(self.sizes[at])
        steps = self.touching(start, size) if size else self._wide[:0]
        block = self.block_at(start, at)
        return steps[steps.searchsorted(block.allocation) :] if block else steps

    def source(self, at: int, value: int | None = None) -> int | None:
        """The latest write to what a step reads, or the latest of this value."""
        for steps in _outwards(self.alike(at), at, -1):
            steps = steps[self.writes[steps] & np.isin(self.kinds[steps], TAKEN)]
            steps = steps if value is None else steps[self.notes.steps["value"][steps] == value]
            if len(steps):
                return int(steps[0])
        return None

    def rival(self, at: int, direction: int) -> int | None:
        """The nearest step of another thread's that conflicts, before (-1) or after (1).

        None if the thread's own write comes first, which then stands in for this step.
        """
        for steps in _outwards(self.alike(at), at, direction):
            is_own = self.threads[steps] == self.threads[at]
            hides = is_own & self.writes[steps] & (self.calls[steps] == 0) & bool(self.writes[at])
            counts = hides | (~is_own & (self.writes[steps] | self.writes[at]))
            if counts.any():
                return None if is_own[first := counts.argmax()] else int(steps[first])
        return None

    def conflict(self, one: int, other: int) -> bool:
        starts, sizes = self.starts[[one, other]].tolist(), self.sizes[[one, other]].tolist()
        overlap = all(sizes) and max(starts) < min(map(sum, zip(starts, sizes, strict=True)))
        are_of_files = {int(self.calls[one]), int(self.calls[other])} <= set(ON_FILES)
        has_write = self.writes[one] or self.writes[other]
        return bool(
            self.threads[one] != self.threads[other] and has_write and (overlap or are_of_files)
        )

    def is_bound(self, earlier: int, later: int) -> bool:
        """Whether the start or the join of a thread keeps two steps in their order."""
        thread = int(self.threads[earlier])
        while True:
            joined_at = self._joined_at.get(thread, len(self.kinds))
            if self.threads[later] == thread or (
                joined_at < later and self.threads[joined_at] == self.threads[later]
            ):
                return earlier <= later
            if (start := self.started_at.get(int(self.threads[later]))) is None:
                return False
            later = start

    @cached_property
    def is_shared(self) -> Entries:
        """For each step: several threads touch its address, and it is not only set up for them."""
        order, is_shared = self._sorted, np.zeros(len(self.kinds), bool)
        wide = self._wide[self.starts[self._wide].argsort(kind="stable")]
        for steps in (order, wide):
            if len(steps):
                is_shared[steps] = self._shared_among(steps)
        shared = self._sorted_starts[is_shared[order]]
        ends = self.starts[wide] + self.sizes[wide]
        is_shared[wide] |= shared.searchsorted(ends) > shared.searchsorted(self.starts[wide])
        return is_shared

    def _shared_among(self, steps: Entries) -> Entries:
        is_first = np.append(True, np.diff(self.starts[steps]) != 0)
        firsts, group = np.flatnonzero(is_first), is_first.cumsum() - 1
        threads = self.threads[steps]
        born = np.full(int(threads.max()) + 1, -1)
        for thread, at in self.started_at.items():
            born[thread : thread + 1] = at
        # What the first thread does before any of the others is started only sets it up for them.
        is_founder = threads == threads[firsts][group]
        joined = np.minimum.reduceat(np.where(is_founder, len(self.kinds), born[threads]), firsts)
        counts = ~is_founder | (steps > joined[group])
        least = np.minimum.reduceat(np.where(counts, threads, len(born)), firsts)
        several = least < np.maximum.reduceat(threads * counts, firsts)
        changes = np.logical_or.reduceat(self.writes[steps] & counts, firsts)
        # A stack serves one thread after another.
        is_lent = np.logical_or.reduceat(self.traits[steps] & Trait.OWN_STACK == 0, firsts)
        return np.asarray((several & changes & is_lent)[group])

    @cached_property
    def is_plain_read(self) -> Entries:
        """For each step: it reads memory, and not just a reference to a local variable."""
        values = self.notes.steps["value"]
        is_reference = (values >= STACKS) & (values < MAPS) & (self.sizes == 8)
        return np.asarray(
            (self.kinds == NoteKind.STEP) & (self.calls == 0) & self.reads & ~is_reference
        )

    def is_bookkeeping(self, at: int) -> bool:
        """Whether a library accesses its own variables, or what it keeps of a thread or lock."""
        note = self.note(at)
        if note.traits & Trait.INTERNAL:
            return not any(pc in self._own_code for pc in self.notes.pcs(note))
        if not note.is_access or not note.traits & Trait.LIBRARY:
            return False
        if note.address < HEAP:
            return not any(note.address in span for span in self._own_data)
        is_lock = (self.calls[self.touching(int(_OBJECTS) + note.address, 1)] != FUTEX).any()
        return bool(is_lock) or (STACKS <= note.address < MAPS and not note.owner_pc)

    @cached_property
    def _blocks(self) -> tuple[Entries, Entries, Entries]:
        steps = self.notes.steps
        is_done = (self.kinds == NoteKind.STEP) & np.isin(self.calls, (Syscall.ALLOCATE, MMAP))
        made = np.flatnonzero(is_done)
        starts = np.where(self.calls[made] == MMAP, steps["value"][made], steps["address"][made])
        return made, starts, steps["argument"][made]

    def block_at(self, address: int, at: int) -> Block | None:
        """The latest to have this address, whether it has been freed or not."""
        if not HEAP <= address < int(_OBJECTS):
            return None
        made, starts, sizes = (
            each[: self._blocks[0].searchsorted(at + 1)] for each in self._blocks
        )
        found = np.flatnonzero(np.uint64(address) - starts < np.maximum(sizes, 1))
        return (
            Block(*(int(each[found[-1]]) for each in (made, starts, sizes))) if len(found) else None
        )

    def pointers_to(self, block: Block, at: int) -> list[int]:
        """A few accesses whose value is a block's start. The thread's latest come first."""
        steps = self._with_value(block.start)
        steps = steps[(steps > block.allocation) & (steps != at)]
        own = steps[(steps < at) & (self.threads[steps] == self.threads[at])]
        return list(dict.fromkeys([*own[:-4:-1].tolist(), *steps[:3].tolist()]))

    def _find_value(self, value: int) -> Entries:
        steps = np.flatnonzero(self.notes.steps["value"] == value)
        return np.asarray(steps[(self.calls[steps] == 0) & (self.sizes[steps] == 8)])

    def own(self, at: int, direction: int, mask: Entries) -> Iterator[int]:
        """The same thread's steps before or after this one, the nearest first."""
        for steps in _outwards(self.of_thread(int(self.threads[at])), at, direction):
            yield from steps[mask[steps]].tolist()

    def same_step(self, at: int, kinds: tuple[int, ...] = _OF_A_STEP) -> list[int]:
        """The notes on the step that one is about: by default on taking it, or failing to."""
        steps = self.of_thread(int(self.threads[at]))
        middle = int(steps.searchsorted(at))
        steps = steps[max(middle - 8, 0) : middle + 8]
        steps = steps[self.notes.steps["own_step"][steps] == self.note(at).own_step]
        return list(steps[np.isin(self.kinds[steps], kinds)].tolist())

    @cached_property
    def is_locking(self) -> Entries:
        """For each step: it takes or releases one of the program's locks."""
        is_done = (self.traits & (Trait.VALUE | Trait.INTERNAL) == Trait.VALUE) & (
            self.notes.steps["value"] == 0
        )
        for at in self.of_kind(NoteKind.BEGINS):  # where notes are cut off, a release may be lost
            is_done[:at] &= self.note(at).value <= LONGEST_SET_UP_TOLD
        return np.asarray(np.isin(self.calls, (*TAKES, Sync.UNLOCK)) & is_done)

    def held_at(self, at: int) -> list[int]:
        """The steps that took the locks which the thread holds, the latest first."""
        held, released = [], []
        for each, _ in zip(self.own(at, -1, self.is_locking), range(_MOST_LOCKING), strict=False):
            note = self.note(each)
            if note.call == Sync.UNLOCK:
                released.append(note.address)
            elif note.address in released:
                released.remove(note.address)
            else:
                held.append(each)
        return held

    def holders(self, at: int) -> list[int]:
        """The steps that took the lock which this one waits for, and that no release matches."""
        steps = self.alike(at)
        steps = steps[(steps < at) & self.is_locking[steps]]
        found: list[int] = []
        for thread in np.unique(self.threads[steps]):
            own = steps[self.threads[steps] == thread]
            takes = own[self.calls[own] != Sync.UNLOCK]
            found += takes[-1:].tolist() if 2 * len(takes) > len(own) else []
        return found


def _outwards(steps: Entries, at: int, direction: int) -> Iterator[Entries]:
    """Those before or after one, the nearest first. Most searches end in the first piece."""
    before, after = steps[: steps.searchsorted(at)], steps[steps.searchsorted(at, "right") :]
    steps = after if direction > 0 else before[::-1]
    return (steps[first : first + _PIECE] for first in range(0, len(steps), _PIECE))


def _spans(steps: Entries, calls: Entries, hooks: Entries) -> tuple[Entries, Entries]:
    starts, sizes = steps["address"] % _OBJECTS, (hooks >> SIZE_SHIFT).astype("u8")
    sizes[hooks & Hook.FENCE > 0] = 0
    at = np.flatnonzero(calls)
    made, first, rows = calls[at], starts[at], steps[at]
    places = {
        _OBJECTS: (((made >= Sync.INIT) & (made <= Sync.BARRIER)) | (made == FUTEX), first),
        _DESCRIPTORS: (np.isin(made, ON_DESCRIPTORS), first),
        _THREADS: (np.isin(made, (Sync.START, Sync.JOIN)), first),
    }
    for base, (is_one, numbers) in places.items():
        starts[at[is_one]], sizes[at[is_one]] = base + numbers[is_one], 1
    opens = np.isin(made, OPENS) & (rows["value"] < _OBJECTS) & (rows["traits"] & Trait.VALUE > 0)
    starts[at[opens]], sizes[at[opens]] = _DESCRIPTORS + rows["value"][opens], 1
    ends = made == Sync.THREAD_EXIT
    starts[at[ends]], sizes[at[ends]] = _THREADS + rows["thread"][ends], 1
    sizes[at[made == Syscall.FREE]] = rows["argument"][made == Syscall.FREE]
    return starts, sizes


def access_size(note: Note) -> int:
    return note.what >> SIZE_SHIFT if note.is_access else 0
