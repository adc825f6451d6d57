"""Counts over all of a run's events, whether or not they are shown."""

from collections import Counter

import numpy as np

from ringprint.recording import Recording
from ringprint.recording.events import syscall_name
from ringprint.recording.layout import LINUX_CALLS, Lane, Reason, Sync, Syscall
from ringprint.recording.slices import call_name

BINS = 240
_NUMBERS = 2 * LINUX_CALLS  # more than any call, operation or reason has
_NAMED_BY = (
    (Lane.SYSCALL, "number", syscall_name),
    (Lane.LOCK, "operation", Sync.label_of),
    (Lane.CONTEXT, "reason", Reason.label_of),
)


def bin_width(last_time: int) -> int:
    return last_time // BINS + 1


def density(recording: Recording, last_time: int) -> list[list[int]]:
    """For each CPU, how many events it has in each equal stretch of Lamport time, from 0."""
    width = bin_width(last_time)
    bins = last_time // width + 1
    counts = np.zeros((len(recording.streams), bins), np.int64)
    for cpu, lanes in enumerate(recording.streams):
        for frame in lanes[Lane.EVENT].frames():
            counts[cpu] += np.bincount(np.minimum(frame["lamport"] // width, bins - 1), None, bins)
    return [row.tolist() for row in counts]


def tally(recording: Recording) -> list[tuple[str, str, int]]:
    """The kind and name of each sort of event, with how many there are, the commonest first."""
    tally_of = _tally_of_slices if recording.context.contents.has_slices else _tally_of_events
    return sorted(tally_of(recording), key=lambda row: -row[2])


def _tally_of_slices(recording: Recording) -> list[tuple[str, str, int]]:
    calls: Counter[int] = Counter()
    for lanes in recording.streams:
        for frame in lanes[Lane.SYSCALL].frames():
            calls.update(frame["call"].tolist())
    slices = sum(lanes[Lane.CONTEXT].entries for lanes in recording.streams)
    rows = [("syscall", call_name(number), n) for number, n in calls.most_common(_NUMBERS)]
    return [("context", "slice", slices), *rows]


def _tally_of_events(recording: Recording) -> list[tuple[str, str, int]]:
    rows = []
    for lane, column, name_of in _NAMED_BY:
        counts = np.zeros(_NUMBERS, np.int64)
        for lanes in recording.streams:
            for frame in lanes[lane].frames():
                counts += np.bincount(np.minimum(frame[column], _NUMBERS - 1), None, _NUMBERS)
        if lane == Lane.SYSCALL:
            counts[Syscall.TEXT] = 0  # these continue an event
        rows += [
            (lane.label, name_of(number), int(counts[number]))
            for number in np.flatnonzero(counts).tolist()
        ]
    return rows
