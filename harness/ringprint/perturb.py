"""A perturbation as users write it, and the event of a recording that it is aimed at."""

from __future__ import annotations

import difflib
import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, StrictBool, StrictInt, ValidationError, model_validator

from ringprint import canonical, layout
from ringprint.context import Aim, PerturbationKind, Record
from ringprint.errors import BadInput
from ringprint.layout import NONE, REGISTERS, Entries, Lane, Sync, Syscall

if TYPE_CHECKING:
    from ringprint.recording import Event, Recording

KEYS: dict[str, tuple[str, ...]] = {
    "swap-events": (),
    "swap-order": (),
    "lock-address": ("delta",),
    "syscall-result": ("syscall", "value"),
    "context-switch": ("what",),
    "memory": ("symbol", "address", "bit", "quiet"),
    "registers": ("register", "bit", "lasting"),
    "io": ("bit",),
}
_NOT_CALLS = (Syscall.START, Syscall.OUTCOME, Syscall.TEXT)
_NOT_RETURNING = [*_NOT_CALLS, Syscall.EXIT, Syscall.ABORT]
_RETURNING = [call for call in Syscall if call not in _NOT_RETURNING]
_WORD = 1 << 64

Mask = Callable[[Entries], Any]
Position = tuple[int, int, int]  # Lamport time, CPU, event


class Perturbation(Record):
    kind: PerturbationKind
    index: StrictInt = Field(0, ge=0, lt=1 << 40)  # counts the eligible events
    delta: StrictInt = Field(0x1000, gt=-_WORD // 2, lt=_WORD)
    syscall: str | None = None
    value: StrictInt = Field(42, ge=-_WORD // 2, lt=_WORD)
    what: Literal["reason", "thread"] = "reason"
    symbol: str | None = None
    address: StrictInt = Field(0, ge=0, lt=1 << 36)  # with `symbol`, an offset from it
    bit: StrictInt = Field(0, ge=0, le=63)
    quiet: StrictBool = False
    register_name: str = Field("r15", alias="register")  # pydantic's models have a `register`
    lasting: StrictBool = False

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(kind := given.get("kind"), str):
            _one_of("perturbation", kind, get_args(PerturbationKind))
            for key in given:
                _one_of(f"key of {kind}", key, ("kind", "index", *KEYS[kind]))
        return given

    @model_validator(mode="after")
    def _can_take_effect(self) -> Self:
        if self.syscall is not None:
            _one_of("syscall that returns", self.syscall, [call.label for call in _RETURNING])
        _one_of("callee-saved register", self.register_name, REGISTERS[2:])
        if self.kind != "registers" and self.bit > 7:
            raise ValueError("bit must be from 0 to 7")
        if self.delta == 0:
            raise ValueError("a delta of 0 would change nothing")
        return self

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads KIND or KIND:KEY=VALUE,… and raises BadInput if it is wrong."""
        kind, _, options = text.partition(":")
        given: dict[str, object] = {"kind": kind}
        for option in filter(None, options.split(",")):
            key, equals, value = (part.strip() for part in option.partition("="))
            if key in given:
                raise BadInput(f"The perturbation {text!r} gives {key!r} twice.")
            given[key] = _scalar(value) if equals else True
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            why = canonical.reason(error).removeprefix("Value error, ")
            raise BadInput(f"The perturbation {text!r} is wrong: {why}.") from None


def aim(recording: Recording, perturbation: Perturbation) -> Aim:
    """Raises BadInput if the recording has no such event."""
    kind = perturbation.kind
    address, value = 0, 1 << perturbation.bit
    if kind == "memory":
        address = _memory_address(recording, perturbation)
    elif kind == "registers":
        address = REGISTERS.index(perturbation.register_name)
    elif kind == "context-switch":
        value = int(perturbation.what == "thread")
    elif kind == "syscall-result":
        value = perturbation.value % _WORD

    count, chosen = 0, None
    for chosen in islice(_eligible(recording, perturbation), perturbation.index + 1):  # noqa: B007
        count += 1
    if chosen is None or count <= perturbation.index:
        fix = f"Give an index below {count}." if count else "Choose another perturbation."
        raise BadInput(
            f"The perturbation {kind} cannot take effect at index {perturbation.index}: "
            f"the recording has {count} eligible events. {fix}"
        )
    _, cpu, event = chosen
    if kind == "lock-address":
        address = int(recording.streams[cpu][Lane.LOCK].of_events(event, event + 1)["address"][0])
        value = perturbation.delta % _WORD
    lasting = perturbation.quiet or perturbation.lasting
    return Aim(kind=kind, cpu=cpu, event=event, address=address, value=value, lasting=lasting)


def _eligible(recording: Recording, perturbation: Perturbation) -> Iterable[Position]:
    match perturbation.kind:
        case "swap-events":
            return heapq.merge(
                *(_followed(recording, cpu) for cpu in range(recording.context.cpus))
            )
        case "swap-order":
            return heapq.nsmallest(perturbation.index + 1, _reversible(recording))
        case "lock-address":
            return _where(
                recording, Lane.LOCK, lambda rows: layout.acquisitions(rows) | layout.releases(rows)
            )
        case "syscall-result":
            return _calls(recording, perturbation)
        case "context-switch":
            by_reason = perturbation.what == "reason"
            return _where(recording, Lane.CONTEXT, lambda rows: (rows["next"] != NONE) | by_reason)
        case "io":
            return _where(recording, Lane.IO, lambda rows: rows["size"] > 0)
        case "memory" | "registers":  # at an event that a thread of the program brought about
            return heapq.merge(
                _where(recording, Lane.SYSCALL, lambda rows: ~np.isin(rows["number"], _NOT_CALLS)),
                _where(recording, Lane.LOCK, lambda rows: rows["operation"] < int(Sync.WOKEN)),
            )


def _where(recording: Recording, lane: Lane, mask: Mask) -> Iterator[Position]:
    def on(cpu: int) -> Iterator[Position]:
        last = None
        for frame in recording.streams[cpu][lane].frames():
            events = frame["event"][mask(frame)]
            for lamport, event in zip(
                recording.lamports(cpu, events), events.tolist(), strict=True
            ):
                if event != last:
                    yield lamport, cpu, event
                last = event

    return heapq.merge(*map(on, range(recording.context.cpus)))


def _followed(recording: Recording, cpu: int) -> Iterator[Position]:
    """All but a CPU's last event."""
    frames = recording.streams[cpu][Lane.EVENT].frames()
    lamports = (lamport for frame in frames for lamport in frame["lamport"].tolist())
    for event, lamport in zip(range(recording.event_count(cpu) - 1), lamports, strict=False):
        yield lamport, cpu, event


def _calls(recording: Recording, perturbation: Perturbation) -> Iterator[Position]:
    named = [Syscall[perturbation.syscall.upper()]] if perturbation.syscall else _NOT_RETURNING
    result = (perturbation.value + _WORD // 2) % _WORD - _WORD // 2

    def changed(rows: Entries) -> Any:
        # Without a name, any that returns: another kernel has calls of its own.
        wanted = np.isin(rows["number"], named, invert=not perturbation.syscall)
        return wanted & (rows["result"] != result)

    def returned_zero(rows: Entries) -> Any:
        return changed(rows) & (rows["result"] == 0)

    def harmless(rows: Entries) -> Any:  # a false thread or heap derails the whole program
        return changed(rows) & ~np.isin(rows["number"], [Syscall.SPAWN, Syscall.GROW])

    for mask in () if perturbation.syscall else (returned_zero, harmless):
        if next(_where(recording, Lane.SYSCALL, mask), None):
            return _where(recording, Lane.SYSCALL, mask)
    return _where(recording, Lane.SYSCALL, changed)


def _reversible(recording: Recording) -> Iterator[Position]:
    """Acquisitions that the lock's next holder could have come before. Not in order."""
    from ringprint.recording import ContextEntry, LockEntry

    latest: dict[int, Event] = {}  # by thread: its last event, or the one that started it
    taken: dict[int, Event] = {}  # by lock
    for event in recording.events():
        entry = event.entry
        if isinstance(entry, ContextEntry):
            continue
        if isinstance(entry, LockEntry) and entry.result == 0:
            if entry.operation == Sync.START:
                latest[entry.address] = event
            elif entry.operation in (Sync.LOCK, Sync.READ_LOCK):
                first, before = taken.pop(entry.address, None), latest.get(entry.thread)
                rivals = first and before and first.thread != entry.thread
                if first and before and rivals and before.vector[first.cpu] <= first.id:
                    yield first.lamport, first.cpu, first.id
                if entry.operation == Sync.LOCK:
                    taken[entry.address] = event
        latest[entry.thread] = event


def _memory_address(recording: Recording, perturbation: Perturbation) -> int:
    if perturbation.symbol is None:
        return perturbation.address
    start = recording.symbols.address(perturbation.symbol)
    if start is None:
        close = difflib.get_close_matches(perturbation.symbol, recording.symbols.names(), 1)
        fix = f"Did you mean {close[0]!r}?" if close else "Name a global or static variable."
        raise BadInput(f"The program has no variable {perturbation.symbol!r}. {fix}")
    return start + perturbation.address


def _one_of(what: str, word: str, choices: Iterable[str]) -> None:
    known = list(choices)
    if word not in known:
        close = difflib.get_close_matches(str(word), known, 1)
        fix = f"the nearest is {close[0]!r}" if close else f"choose from {', '.join(known)}"
        raise ValueError(f"{word!r} is not a {what}; {fix}")


def _scalar(text: str) -> object:
    try:
        return int(text, 0)
    except ValueError:
        return {"true": True, "false": False}.get(text, text)
