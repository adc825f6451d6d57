"""What every format draws: one run or two, with the events of a few windows."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ringprint.base.errors import BadEvidence
from ringprint.base.text import printable
from ringprint.compare import Comparison
from ringprint.recording import Event, Recording
from ringprint.recording.layout import Lane
from ringprint.recording.stream import Stream
from ringprint.report import lanes
from ringprint.report.lanes import Hold, Key, Stint

_LONGEST_TEXT = 200

END_OF_TIME = 1 << 32


class Window(NamedTuple):
    start: int
    stop: int  # the first time after it


@dataclass(frozen=True)
class Subject:
    """What a report is asked to show."""

    recordings: Sequence[Recording]
    comparison: Comparison | None
    chosen: Sequence[Event]
    remarks: Sequence[str]

    @property
    def labels(self) -> Sequence[str]:
        first, *second = self.recordings
        if not second:
            return ["recorded"]
        is_replay = second[0].manifest.replay_of == first.fingerprint
        return ["original", "replayed"] if is_replay else ["first", "second"]

    @property
    def divergence(self) -> Key | None:
        first = self.comparison.first_divergence if self.comparison else None
        return (first.cpu, first.id) if first and not first.is_checkpoint else None

    @property
    def events(self) -> int:
        """An unmodified image's checkpoints are not among them."""
        return sum(lanes[Lane.EVENT].entries for each in self.recordings for lanes in each.streams)

    @property
    def title(self) -> str:
        first = self.recordings[0]
        verdict = self.comparison.verdict if self.comparison else first.summary.outcome.kind
        return f"{short(first.context.name)}: {verdict}"


@dataclass
class Side:
    label: str
    recording: Recording
    ranges: list[tuple[int, range]] = field(default_factory=list)  # CPUs, and their events shown
    events: dict[Key, Event] = field(default_factory=dict)  # by time, and then CPU
    causes: dict[Key, list[Key]] = field(default_factory=dict)
    stints: list[Stint] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)

    def arrows(self) -> Iterator[tuple[Key, Key]]:
        """Causes and their effects, where both are shown."""
        for effect, causes in self.causes.items():
            yield from ((cause, effect) for cause in causes if cause in self.events)

    def describe(self, event: Event) -> str:
        return short(event.describe(self.recording.symbols))

    def place(self, event: Event) -> str:
        file, line = self.recording.symbols.place(event.pc)
        return f"{short(file)}:{line}" if file else ""


@dataclass(frozen=True)
class Picture:
    subject: Subject
    windows: Sequence[Window]
    sides: Sequence[Side]

    @property
    def detailed(self) -> int:
        return sum(len(side.events) for side in self.sides)

    @property
    def coverage(self) -> str:
        if self.detailed == self.subject.events:
            return f"All {self.detailed:,} events are shown."
        places = ["the start", *(["the first divergence"] if self.subject.divergence else [])]
        places += [f"event {event.cpu}:{event.id}" for event in self.subject.chosen]
        return (
            f"{self.detailed:,} of {self.subject.events:,} events are shown: "
            f"those around {', '.join(places)} and the end."
        )


def short(text: object) -> str:
    """Printable, and of a bounded length."""
    shown = printable(text)
    return shown if len(shown) <= _LONGEST_TEXT else shown[: _LONGEST_TEXT - 1] + "…"


def last_time(recording: Recording) -> int:
    streams = (each[Lane.EVENT] for each in recording.streams)
    return max((time_of(each, each.entries - 1) for each in streams if each.entries), default=0)


def draw(subject: Subject, budget: int) -> Picture:
    """Reads at most `budget` events, however long the runs are."""
    first = subject.comparison.first_divergence if subject.comparison else None
    marked = [*subject.chosen, *([first.recorded_event, first.replayed_event] if first else [])]
    times = [0, *map(last_time, subject.recordings), *(each.lamport for each in marked if each)]
    windows = choose_windows(subject.recordings, times, budget)
    sides = [Side(*each) for each in zip(subject.labels, subject.recordings, strict=True)]
    for side in sides:
        for window in windows:
            _read(side, window, budget)
    return Picture(subject, windows, sides)


def _read(side: Side, window: Window, budget: int) -> None:
    recording = side.recording
    ranges = [events_in(each[Lane.EVENT], window) for each in recording.streams]
    if len(side.events) + sum(map(len, ranges)) > 2 * budget:
        raise BadEvidence(f"The clocks of {recording.path} stand still, so no run produced it.")
    by_cpu = [list(recording.events_of(cpu, r.start, r.stop)) for cpu, r in enumerate(ranges)]
    events = sorted((event for each in by_cpu for event in each), key=lambda event: event.lamport)
    if not events:
        return
    start, stop = events[0].lamport, events[-1].lamport
    side.ranges += enumerate(ranges)
    side.events |= {(event.cpu, event.id): event for event in events}
    side.holds += lanes.holds(recording, events, start, stop)
    for cpu, (own, numbers) in enumerate(zip(by_cpu, ranges, strict=True)):
        if not recording.context.contents.has_slices:  # which know no threads
            side.stints += lanes.stints(recording, cpu, numbers.start, own, start, stop)
        earlier = next(recording.events_of(cpu, numbers.start - 1, numbers.start), None)
        clock = earlier.vector if earlier else (0,) * len(ranges)
        for event in own:
            side.causes[cpu, event.id] = lanes.causes(recording, event, clock, side.events)
            clock = event.vector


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
