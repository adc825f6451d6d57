"""What events imply: which thread ran where, who held which lock, and what led to what."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from heapq import heappop, heappush

import numpy as np

from ringprint.recording import Recording
from ringprint.recording.events import object_name
from ringprint.recording.layout import NONE, Entries, Lane, Sync, acquisitions, releases
from ringprint.recording.stream import Stream

Key = tuple[int, int]  # an event's CPU and number


@dataclass(frozen=True)
class Stretch:
    """All events of one run from time `start` to `stop`, both included."""

    start: int
    stop: int
    numbers: Sequence[range]  # by CPU


@dataclass(frozen=True, slots=True)
class Stint:
    """A thread's time on a CPU, or a vCPU's slice."""

    cpu: int
    thread: int | None
    start: int
    stop: int


@dataclass(slots=True)
class Hold:
    """A thread's time with a lock. It reaches a stretch's edge if it begins or ends beyond it."""

    thread: int
    lock: str
    start: int
    stop: int
    cpu: int  # on which it was taken, or else released
    event: int | None  # that took it, if that is known
    is_released: bool = False  # at `stop`


def stints(recording: Recording, stretch: Stretch) -> Iterator[Stint]:
    if recording.context.contents.has_slices:
        yield from _slices(recording, stretch)
        return
    for cpu, numbers in enumerate(stretch.numbers):
        thread, since = _running_before(recording, cpu, numbers.start), stretch.start
        switches, times = _timed(recording, cpu, Lane.CONTEXT, numbers)
        for following, time in zip(switches["next"].tolist(), times, strict=True):
            if thread != NONE:
                yield Stint(cpu, thread, since, time)
            thread, since = following, time
        if thread != NONE:
            yield Stint(cpu, thread, since, stretch.stop)


def _running_before(recording: Recording, cpu: int, first: int) -> int:
    switches = recording.streams[cpu][Lane.CONTEXT]
    if at := switches.position(first):
        return int(switches.rows(at - 1, at)["next"][0])
    if switches.entries:
        return int(switches.rows(0, 1)["previous"][0])
    # A thread may start without a switch, but never under the seeded scheduler.
    event = next(recording.events_of(cpu, 0, 1), None)
    is_idle = event is None or recording.context.scheduler == "seeded"
    return NONE if is_idle or event is None or event.thread is None else event.thread


def _slices(recording: Recording, stretch: Stretch) -> Iterator[Stint]:
    """One vCPU runs at a time, so each runs until the next one's first event."""
    times = [event_rows(recording, *each)["lamport"] for each in enumerate(stretch.numbers)]
    cpus = np.repeat(range(len(times)), [len(each) for each in times])
    order = np.argsort(all_times := np.concatenate(times))
    firsts = order[np.flatnonzero(np.diff(cpus[order], prepend=-1))]
    starts = all_times[firsts].tolist()
    for cpu, start, stop in zip(
        cpus[firsts].tolist(), starts, [*starts[1:], stretch.stop], strict=True
    ):
        yield Stint(cpu, None, start, stop)


def holds(recording: Recording, stretch: Stretch) -> list[Hold]:
    """In the order in which they begin."""
    name_of = cache(partial(object_name, Sync.LOCK, symbols=recording.symbols))
    lasting = {each.event: each for each in recording.summary.outcome.holds}
    found = [
        Hold(each.thread, each.name, stretch.start, stretch.stop, cpu, id)
        for (cpu, id), each in lasting.items()
        if id < stretch.numbers[cpu].start
    ]
    held: dict[int, list[Hold]] = defaultdict(list)
    for time, cpu, id, thread, address, is_taking in _lock_events(recording, stretch):
        holders = held[address]
        if is_taking:
            name = lasting[cpu, id].name if (cpu, id) in lasting else name_of(address)
            found.append(Hold(thread, name, time, stretch.stop, cpu, id))
            holders.append(found[-1])
        elif holders:  # a plain mutex may be released by another thread
            own = (at for at in reversed(range(len(holders))) if holders[at].thread == thread)
            hold = holders.pop(next(own, -1))
            hold.stop, hold.is_released = time, True
        elif stretch.start > 1:
            found.append(Hold(thread, name_of(address), stretch.start, time, cpu, None, True))
    return sorted(found, key=lambda hold: hold.start)


def _lock_events(recording: Recording, stretch: Stretch) -> list[tuple[int, ...]]:
    found: list[tuple[int, ...]] = []
    for cpu, numbers in enumerate(stretch.numbers):
        rows, times = _timed(recording, cpu, Lane.LOCK, numbers)
        taking = acquisitions(rows)
        columns = (times, np.full(len(rows), cpu), rows["event"], rows["thread"], rows["address"])
        wanted = taking | releases(rows)
        found += zip(
            *(np.asarray(each)[wanted].tolist() for each in (*columns, taking)), strict=True
        )
    return sorted(found)


def levels(ordered: Sequence[Hold], group: Callable[[Hold], int]) -> Iterator[int]:
    """For each hold, the lowest level that its group has free. There may be thousands."""
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)  # heaps of ends and levels
    free: dict[int, list[int]] = defaultdict(list)
    for hold in ordered:
        ends, unused = taken[group(hold)], free[group(hold)]
        while ends and ends[0][0] < hold.start:
            heappush(unused, heappop(ends)[1])
        level = heappop(unused) if unused else len(ends)
        heappush(ends, (hold.stop, level))
        yield level


def causes(recording: Recording, cpu: int, numbers: range) -> Entries:
    """For each event and each other CPU, whether it directly follows that CPU's latest.

    Whatever the event before it or another cause already follows is left out.
    """
    cpus = recording.context.cpus
    clocks = event_rows(recording, cpu, range(max(numbers.start - 1, 0), numbers.stop))["vector"]
    clocks = np.concatenate([np.zeros((0 if numbers.start else 1, cpus), int), clocks[:, :cpus]])
    vectors = clocks[1:]
    news = (vectors > clocks[:-1]) & (vectors <= [*map(recording.event_count, range(cpus))])
    news[:, cpu] = False
    direct = news.copy()
    for other, lanes in enumerate(recording.streams):
        at = np.flatnonzero(news[:, other])
        implied = _picked(lanes[Lane.EVENT], vectors[at, other] - 1)["vector"][:, :cpus]
        implied[:, other] = 0
        direct[at] &= implied < vectors[at]
    return np.asarray(direct)


def event_rows(recording: Recording, cpu: int, numbers: range) -> Entries:
    return recording.streams[cpu][Lane.EVENT].rows(numbers.start, numbers.stop)


def _timed(recording: Recording, cpu: int, lane: Lane, numbers: range) -> tuple[Entries, list[int]]:
    rows = recording.streams[cpu][lane].of_events(numbers.start, numbers.stop)
    return rows, list(recording.lamports(cpu, rows["event"]))


def _picked(stream: Stream, numbers: Entries) -> Entries:
    frames, offsets = np.divmod(numbers, stream.frame_entries)
    rows = np.empty(len(numbers), stream.type)
    for frame in np.unique(frames).tolist():
        rows[frames == frame] = stream.frame(frame)[offsets[frames == frame]]
    return rows
