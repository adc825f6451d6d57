"""Which stretches of Lamport time a report shows event by event."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ringprint.layout import Lane
from ringprint.recording import Recording
from ringprint.recording.stream import Stream

END_OF_TIME = 1 << 32


class Window(NamedTuple):
    start: int
    stop: int  # the first time after it


def choose_windows(
    recordings: Sequence[Recording], times: Sequence[int], budget: int
) -> list[Window]:
    """Disjoint windows, in order, that hold `times` and at most `budget` events between them."""
    streams = [lanes[Lane.EVENT] for recording in recordings for lanes in recording.streams]
    if sum(stream.entries for stream in streams) <= budget:
        return [Window(0, END_OF_TIME)]
    distinct = sorted(set(times))
    merged: list[Window] = []
    for window in sorted(_around(streams, time, budget // len(distinct)) for time in distinct):
        if merged and window.start <= merged[-1].stop:
            merged[-1] = Window(merged[-1].start, max(merged[-1].stop, window.stop))
        else:
            merged.append(window)
    return merged


def events_in(stream: Stream, window: Window) -> range:
    return range(_first_from(stream, window.start), _first_from(stream, window.stop))


def _first_from(stream: Stream, time: int) -> int:
    """A CPU's Lamport times rise, so this decodes only a few frames."""
    return bisect_left(range(stream.entries), time, key=lambda at: time_of(stream, at))


def time_of(stream: Stream, event: int) -> int:
    return int(stream.rows(event, event + 1)["lamport"][0])


def _around(streams: Sequence[Stream], time: int, count: int) -> Window:
    """Two thirds of it lie before `time`, since that is where causes are."""
    nearby = []
    for stream in streams:
        at = _first_from(stream, time)
        nearby.append(stream.rows(max(at - count - 1, 0), at + count + 1)["lamport"])
    times = np.sort(np.concatenate(nearby)).astype(np.int64)
    first = max(min(int(np.searchsorted(times, time)) - count * 2 // 3, len(times) - count), 0)
    # Events of one time are all inside or all outside.
    start = int(times[first - 1]) + 1 if first else 0
    stop = int(times[first + count]) if first + count < len(times) else END_OF_TIME
    return Window(min(start, time), max(stop, time + 1))
