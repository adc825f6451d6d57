"""The first checkpoint at which two runs of an image differ, and what differs there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ringprint.elf.kernel_symbols import KernelSymbols
from ringprint.recording import Recording, checkpoints
from ringprint.recording.checkpoints import Checkpoint
from ringprint.recording.contents import CHECKPOINT_LANES, CPU_STATE, PAGE, number
from ringprint.recording.layout import DENSE
from ringprint.recording.stream import Stream

MOST_LISTED = 32
_MOST_NAMES = 6
_OUTPUT_BYTES = 80
_COUNTS = ("instructions", "halted")


@dataclass(frozen=True)
class Change:
    """A register, a page, a byte or the serial output, as the two runs have it."""

    what: str  # a register's name, or a physical address
    recorded: str
    replayed: str
    symbols: tuple[str, ...] = ()  # what lies at the address, or where a register's values point
    cpu: int | None = None  # of a register, if there are several

    @property
    def label(self) -> str:
        return self.what if self.cpu is None else f"CPU {self.cpu} {self.what}"


@dataclass(frozen=True)
class Changes:
    registers: tuple[Change, ...] = ()
    memory: tuple[Change, ...] = ()  # only the first few
    pages: int = 0  # how many differ
    io: Change | None = None


@dataclass(frozen=True)
class Instruction:
    """The one after which two replays differ in more than the planted bit."""

    instructions: int  # executed before it
    pc: str
    symbol: str | None
    file: str | None
    line: int | None
    changes: Changes
    stalled: bool  # the perturbed replay could not get past it
    cpu: int = 0


@dataclass(frozen=True)
class Narrowing:
    last_matching: Checkpoint | None
    first_differing: Checkpoint
    is_missing: bool  # one run did not get there
    changes: Changes
    instruction: Instruction | None = None


def narrow(recorded: Recording, replayed: Recording) -> Narrowing | None:
    """None if their checkpoints are the same. Both have to use one hash function."""
    counts = [checkpoints.checkpoint_count(side) for side in (recorded, replayed)]
    pairs = zip(recorded.streams, replayed.streams, strict=False)
    streams = [(old[lane], new[lane]) for old, new in pairs for lane in CHECKPOINT_LANES]
    first = min(_first_unequal(*pair, max(counts)) for pair in streams)
    if first >= max(counts):
        return None
    first = min(first, *counts)
    is_missing = first == min(counts)
    side = recorded if first < counts[0] else replayed
    return Narrowing(
        last_matching=checkpoints.read_checkpoint(side, first - 1) if first else None,
        first_differing=checkpoints.read_checkpoint(side, first),
        is_missing=is_missing,
        changes=Changes() if is_missing else _changes(recorded, replayed, first),
    )


def register_changes(
    old: Sequence[Any], new: Sequence[Any], symbols: KernelSymbols
) -> tuple[Change, ...]:
    """Takes each vCPU's state on either side."""
    changes = []
    for at, states in enumerate(zip(old, new, strict=False)):
        cpu = at if len(old) > 1 else None
        for name in CPU_STATE.names or ():
            was, now = (number(state[name]) for state in states)
            if was == now or (name == "instructions" and at):  # which all of them share
                continue
            if name in _COUNTS:
                changes.append(Change(name, str(was), str(now), cpu=cpu))
            else:
                named = dict.fromkeys(filter(None, map(symbols.name, (was, now))))
                changes.append(Change(name, f"{was:#x}", f"{now:#x}", tuple(named), cpu))
    return tuple(changes)


def output_change(old: bytes, new: bytes) -> Change | None:
    """From the start of the line in which they part."""
    if old == new:
        return None
    shorter = min(len(old), len(new))
    same = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    start = max(old.rfind(b"\n", 0, same) + 1, same - _OUTPUT_BYTES // 2)
    was, now = (repr(side[start : start + _OUTPUT_BYTES])[1:] for side in (old, new))
    return Change("serial", was, now)


def _first_unequal(old: Stream, new: Stream, otherwise: int) -> int:
    lane, at = old.lane, old.common_entries(new)
    entries = [*old.rows(at, at + 1), *new.rows(at, at + 1)]
    return min((at if lane in DENSE else int(each["event"]) for each in entries), default=otherwise)


def _changes(recorded: Recording, replayed: Recording, at: int) -> Changes:
    sides, symbols = (recorded, replayed), recorded.kernel_symbols
    old, new = (checkpoints.pages_at(side, at) for side in sides)
    pages = sorted(page for page in old.keys() | new.keys() if old.get(page) != new.get(page))

    def change(page: int) -> Change:
        was, now = (side[page].hex() if page in side else "zero" for side in (old, new))
        names = symbols.names_in(page * PAGE, PAGE)
        if len(names) > _MOST_NAMES:
            names[_MOST_NAMES - 2 : -1] = ["..."]
        return Change(f"{page * PAGE:#x}", was, now, tuple(names))

    was, now = (
        [checkpoints.cpu_state(side, at, cpu) for cpu in range(side.context.cpus)] for side in sides
    )
    return Changes(
        registers=register_changes(was, now, symbols),
        memory=tuple(map(change, pages[:MOST_LISTED])),
        pages=len(pages),
        io=output_change(*(checkpoints.output_before(side, at) for side in sides)),
    )
