"""Counts over a whole run, taken one frame at a time."""

import numpy as np

from ringprint.layout import Lane, Reason, Sync, Syscall
from ringprint.recording import Recording

BINS = 240
_NUMBERS = 256  # more than any call, operation or reason has
_NAMED_BY = (
    (Lane.SYSCALL, "number", Syscall),
    (Lane.LOCK, "operation", Sync),
    (Lane.CONTEXT, "reason", Reason),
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
    rows = []
    for lane, column, names in _NAMED_BY:
        counts = np.zeros(_NUMBERS, np.int64)
        for lanes in recording.streams:
            for frame in lanes[lane].frames():
                counts += np.bincount(np.minimum(frame[column], _NUMBERS - 1), None, _NUMBERS)
        if lane == Lane.SYSCALL:
            counts[Syscall.TEXT] = 0  # these continue an event
        rows += [
            (lane.label, names.label_of(number), int(counts[number]))
            for number in np.flatnonzero(counts).tolist()
        ]
    return sorted(rows, key=lambda row: -row[2])
