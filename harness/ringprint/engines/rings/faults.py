"""Finds the event of a recording that a perturbation strikes."""

import difflib
import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from ringprint.base.errors import BadInput
from ringprint.recording import Event, LockEntry, Recording, SyscallEntry, layout
from ringprint.recording.context import PlantedFault
from ringprint.recording.events import stray_entry
from ringprint.recording.layout import NONE, REGISTERS, Entries, Lane, Sync, Syscall
from ringprint.scenario.perturbation import NOT_CALLS, NOT_RETURNING, WORD, Perturbation

Mask = Callable[[Entries], Any]
Position = tuple[int, int, int]  # Lamport time, CPU, event


def place_fault(recording: Recording, perturbation: Perturbation) -> PlantedFault:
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
        value = perturbation.value % WORD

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
        if not len(rows := recording.streams[cpu][Lane.LOCK].of_events(event, event + 1)):
            raise stray_entry(cpu)  # out of order, so a search misses what a scan found
        address, value = int(rows["address"][0]), perturbation.delta % WORD
    lasting = perturbation.quiet or perturbation.lasting
    return PlantedFault(
        kind=kind, cpu=cpu, event=event, address=address, value=value, lasting=lasting
    )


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
                _where(recording, Lane.SYSCALL, lambda rows: ~np.isin(rows["number"], NOT_CALLS)),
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
    named = [number] if (number := perturbation.syscall_number) else [*NOT_RETURNING]
    result = (perturbation.value + WORD // 2) % WORD - WORD // 2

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
    latest: dict[int, Event] = {}  # by thread: its last event, or the one that started it
    taken: dict[int, Event] = {}  # by lock
    depths = Counter[tuple[int, int]]()  # by thread and lock
    for event in recording.events():
        entry = event.entry
        if not isinstance(entry, LockEntry | SyscallEntry):
            continue
        if isinstance(entry, LockEntry) and entry.result == 0:
            hold = entry.thread, entry.address
            if entry.operation == Sync.START:
                latest[entry.address] = event
            elif entry.operation == Sync.UNLOCK and depths[hold]:
                depths[hold] -= 1
            elif entry.operation in (Sync.LOCK, Sync.READ_LOCK):
                first, before = taken.get(entry.address), latest.get(entry.thread)
                if first and first.thread != entry.thread:
                    del taken[entry.address]
                    if before and before.vector[first.cpu] <= first.id:
                        yield first.lamport, first.cpu, first.id
                # A thread that locks again what it holds has nothing to stand back from.
                if entry.operation == Sync.LOCK and not depths[hold]:
                    taken[entry.address] = event
                depths[hold] += 1
        latest[entry.thread] = event


def has_swapped(original: Recording, replay: Recording, fault: PlantedFault) -> bool:
    """Whether another thread has the turn at the lock that `fault` was aimed at."""
    aim = original.event(fault.cpu, fault.event)
    assert isinstance(aim.entry, LockEntry)  # as `_reversible` chose it
    address = aim.entry.address

    def turns(recording: Recording) -> Iterator[Position]:
        return _where(
            recording,
            Lane.LOCK,
            lambda rows: layout.acquisitions(rows) & (rows["address"] == address),
        )

    for recorded, (_, cpu, event) in zip(turns(original), turns(replay), strict=False):
        if recorded[1:] == (fault.cpu, fault.event):
            return replay.event(cpu, event).thread != aim.thread
    return False


def _memory_address(recording: Recording, perturbation: Perturbation) -> int:
    if perturbation.symbol is None:
        return perturbation.address
    start = recording.symbols.address(perturbation.symbol)
    if start is None:
        close = difflib.get_close_matches(perturbation.symbol, recording.symbols.names(), 1)
        fix = f"Did you mean {close[0]!r}?" if close else "Name a global or static variable."
        raise BadInput(f"The program has no variable {perturbation.symbol!r}. {fix}")
    return start + perturbation.address
