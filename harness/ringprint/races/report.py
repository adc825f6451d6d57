"""Puts names to racing accesses, and gathers them into one race for each variable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple

from ringprint.elf import expressions
from ringprint.elf.data import LOCK
from ringprint.elf.symbols import Names
from ringprint.recording.layout import Sync
from ringprint.recording.naming import HEAP, Namer

_PATH_LENGTH = 5  # enough to see through wrappers, and few enough to bound the reports
Storage = Literal["global", "heap", "stack"]


class Access(NamedTuple):
    thread: int
    stack: int | None  # its number. The kernel of run-time 1 gives none for an `operation`
    write: bool
    atomic: bool
    frees: bool
    operation: Sync | None  # on the lock, condition, semaphore or barrier at this address
    owner: tuple[int, int] | None  # base and pc of the other thread's frame that it lies in


class Region(NamedTuple):
    """A block of the heap, a mapping, or with no `stack` a thread's stack."""

    start: int
    thread: int
    stack: int | None  # that allocated it


@dataclass(frozen=True)
class Frame:
    function: str | None
    file: str | None  # None in libc
    line: int | None


@dataclass(frozen=True)
class RacingAccess:
    thread: int
    write: bool
    atomic: bool
    frees: bool
    file: str | None  # of the program's innermost frame
    line: int | None
    stack: tuple[Frame, ...]  # innermost first
    operation: str | None = None  # if it is the use of a lock or its kin, such as "destroy"
    name: str | None = None  # of what it accesses, as the source spells it


@dataclass(frozen=True)
class Allocation:
    thread: int
    file: str | None
    line: int | None
    stack: tuple[Frame, ...]


@dataclass(frozen=True)
class Race:
    variable: str
    storage: Storage
    offset: int | None  # of the first byte that both accesses touch
    allocation: Allocation | None
    accesses: tuple[RacingAccess, RacingAccess]  # the first pair to race, in the replay's order
    also: tuple[tuple[RacingAccess, RacingAccess], ...] = ()  # one for each other pair of lines
    name: str | None = None  # of what the first pair races on, such as g.misses or job->next


@dataclass(frozen=True)
class _Variable:
    """Two are equal if their races are reported together."""

    name: str
    storage: Storage
    identity: object = None
    start: int | None = field(default=None, compare=False)
    allocated_by: tuple[int, int] | None = field(default=None, compare=False)  # thread and stack


class Report:
    def __init__(self, names: Names, namer: Namer, pcs_of: Callable[[int], Sequence[int]]) -> None:
        self._names, self._namer = names, namer
        self._pcs_of = pcs_of  # a stack, innermost first
        self._races: dict[_Variable, Race] = {}
        self._lines: set[tuple[_Variable, frozenset[object]]] = set()
        self._frames, self._place = cache(self._read_frames), cache(self._read_place)
        self._path = cache(self._read_path)
        self._local = cache(names.local)

    @property
    def races(self) -> tuple[Race, ...]:
        return tuple(self._races.values())

    def add(self, address: int, region: Region | None, earlier: Access, later: Access) -> None:
        variable = self._variable(address, region, later.owner or earlier.owner)
        lines = variable, frozenset((self._place(earlier.stack), self._place(later.stack)))
        if lines in self._lines:
            return
        self._lines.add(lines)
        owner = later.owner or earlier.owner
        local = owner and (owner[1], address - owner[0], 0)
        offset = address - region.start if region and variable.allocated_by else None
        first, second = (
            self._described(each, self._name(address, offset, local, each))
            for each in (earlier, later)
        )
        pair = first, second
        if race := self._races.get(variable):
            self._races[variable] = replace(race, also=(*race.also, pair))
            return
        allocation = None
        if variable.allocated_by:
            thread, stack = variable.allocated_by
            allocation = Allocation(thread, *self._place(stack), self._frames(stack))
        offset = None if variable.start is None else address - variable.start
        self._races[variable] = Race(
            variable.name,
            variable.storage,
            offset,
            allocation,
            pair,
            name=first.name or second.name,
        )

    def _name(
        self, address: int, offset: int | None, owner: tuple[int, int, int] | None, access: Access
    ) -> str | None:
        pcs = () if access.stack is None or access.frees else self._pcs_of(access.stack)
        writes = None if access.atomic or access.operation else access.write
        sought = expressions.Access(LOCK if access.operation else 1, writes, offset)
        datum = self._namer.datum(address, sought, pcs, owner)
        return datum.name if datum and "+" not in datum.name.rpartition("]")[2] else None

    def _variable(
        self, address: int, region: Region | None, owner: tuple[int, int] | None
    ) -> _Variable:
        if address < HEAP:
            return self._global(address)
        if region is None:
            return _Variable("memory outside any block", "heap")
        start, thread, stack = region
        if stack is not None:
            file, line = self._place(stack)
            name = f"block allocated at {file}:{line}" if file else "block allocated by libc"
            return _Variable(name, "heap", self._path(stack), start, (thread, stack))
        if owner and (local := self._local(owner[1], address - owner[0])):
            return _Variable(local[0], "stack", self._names.function(owner[1]), address - local[2])
        return _Variable(f"stack of thread {thread}", "stack")

    def _global(self, address: int) -> _Variable:
        symbol, _, offset = (self._names.variable(address) or "unnamed memory").partition("+")
        start = address - int(offset) if offset.isdecimal() else address
        # A function's static variable is `function.name`, and the optimiser may add a number.
        parts = [part for part in symbol.split(".") if not part.isdecimal()] or [symbol]
        return _Variable(parts[-1], "global", start if " " not in symbol else None, start)

    def _described(self, access: Access, name: str | None) -> RacingAccess:
        facts = access.thread, access.write, access.atomic, access.frees
        operation = access.operation.name.lower() if access.operation else None
        stack = access.stack
        return RacingAccess(*facts, *self._place(stack), self._frames(stack), operation, name)

    def _read_place(self, stack: int | None) -> tuple[str | None, int | None]:
        return next(((f.file, f.line) for f in self._frames(stack) if f.file), (None, None))

    def _read_path(self, stack: int) -> tuple[Frame, ...]:
        """The calls that led to an allocation. Recursion adds none, or each node would differ."""
        innermost: dict[str | None, Frame] = {}
        for frame in self._frames(stack):
            if frame.file:
                innermost.setdefault(frame.function, frame)
        return tuple(innermost.values())[:_PATH_LENGTH]

    def _read_frames(self, stack: int | None) -> tuple[Frame, ...]:
        pcs = () if stack is None else self._pcs_of(stack)
        return tuple(Frame(*each) for each in self._namer.frames(pcs))
