"""What events imply: which thread ran where, who held which lock, and what led to what."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from ringprint.recording import ContextEntry, Event, LockEntry, Recording
from ringprint.recording.events import object_name
from ringprint.recording.layout import NONE, Lane, Sync

Key = tuple[int, int]  # an event's CPU and number
_TAKING = (Sync.LOCK, Sync.READ_LOCK)


@dataclass(frozen=True, slots=True)
class Stint:
    """A thread's time on a CPU."""

    cpu: int
    thread: int
    start: int
    stop: int


@dataclass(slots=True)
class Hold:
    """A thread's time with a lock. It reaches a window's edge if it begins or ends beyond it."""

    thread: int
    lock: str
    start: int
    stop: int
    level: int = 0  # holds of one thread and level never overlap


def stints(
    recording: Recording, cpu: int, first: int, events: Sequence[Event], start: int, stop: int
) -> Iterator[Stint]:
    """`events` are all those of the CPU from time `start` to `stop`, from number `first` on."""
    thread, since = _running_before(recording, cpu, first, events), start
    for event in events:
        if isinstance(event.entry, ContextEntry):
            if thread != NONE:
                yield Stint(cpu, thread, since, event.lamport)
            thread, since = event.entry.next, event.lamport
    if thread != NONE:
        yield Stint(cpu, thread, since, stop)


def _running_before(recording: Recording, cpu: int, first: int, events: Sequence[Event]) -> int:
    switches = recording.streams[cpu][Lane.CONTEXT]
    if at := switches.position(first):
        return int(switches.rows(at - 1, at)["next"][0])
    # The main thread starts without a switch.
    for event in events[:1] or recording.events_of(cpu, first - 1, first):
        if isinstance(event.entry, ContextEntry):
            return event.entry.previous
        return NONE if event.thread is None else event.thread
    return NONE


def holds(recording: Recording, events: Sequence[Event], start: int, stop: int) -> list[Hold]:
    """`events` are all those from time `start` to `stop`, in order."""
    found: list[Hold] = []
    held: dict[int, list[Hold]] = defaultdict(list)
    for event in events:
        entry = event.entry
        if not isinstance(entry, LockEntry) or entry.result:
            continue
        name = object_name(entry.operation, entry.address, recording.symbols)
        if entry.operation in _TAKING:
            found.append(Hold(entry.thread, name, event.lamport, stop))
            held[entry.address].append(found[-1])
        elif entry.operation == Sync.UNLOCK:
            holders = held[entry.address]
            own = (at for at in reversed(range(len(holders))) if holders[at].thread == entry.thread)
            if holders:  # a plain mutex may be released by another thread
                holders.pop(next(own, -1)).stop = event.lamport
            elif start > 1:
                found.append(Hold(entry.thread, name, start, event.lamport))
    found.sort(key=lambda hold: hold.start)
    _stack(found)
    return found


def _stack(ordered: Sequence[Hold]) -> None:
    """Gives each hold the lowest level that its thread has free. There may be thousands."""
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)  # heaps of ends and levels
    free: dict[int, list[int]] = defaultdict(list)
    for hold in ordered:
        ends, levels = taken[hold.thread], free[hold.thread]
        while ends and ends[0][0] <= hold.start:
            heappush(levels, heappop(ends)[1])
        hold.level = heappop(levels) if levels else len(ends)
        heappush(ends, (hold.stop, hold.level))


def causes(
    recording: Recording, event: Event, before: Sequence[int], known: Mapping[Key, Event]
) -> list[Key]:
    """The events of other CPUs that `event` directly follows.

    `before` is the vector clock of the event before it on its CPU. Whatever that one or another
    cause already follows is left out. `known` events need not be read again.
    """
    news = [
        (cpu, count - 1)
        for cpu, (count, earlier) in enumerate(zip(event.vector, before, strict=True))
        if count > earlier and cpu != event.cpu
    ]
    others = [
        known.get(key) or recording.event(*key)
        for key in news
        if key[1] < recording.event_count(key[0])
    ]
    return [
        (cpu, id)
        for cpu, id in news
        if not any(other.cpu != cpu and other.vector[cpu] > id for other in others)
    ]
