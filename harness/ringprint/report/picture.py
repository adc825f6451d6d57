"""What every format draws: one run or two, with the events of a few windows."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from ringprint.base.errors import BadEvidence
from ringprint.base.text import printable
from ringprint.compare import Comparison
from ringprint.races import Race
from ringprint.recording import Event, LockEntry, Recording
from ringprint.recording.context import MAX_CPUS
from ringprint.recording.layout import Lane
from ringprint.recording.story import Unmet
from ringprint.recording.stream import Stream
from ringprint.report import lanes
from ringprint.report.lanes import Hold, Key, Stint, Stretch

_LONGEST_TEXT = 200
_MOST_LINKS = 160
_NEAR = 12  # steps of time on each side of an event that a story or a deadlock names

END_OF_TIME = 1 << 32


class Window(NamedTuple):
    start: int
    stop: int  # the first time after it


_WHOLE = Window(0, END_OF_TIME)


@dataclass(frozen=True)
class Subject:
    """What a report is asked to show."""

    recordings: Sequence[Recording]
    comparison: Comparison | None
    chosen: Sequence[Event]
    remarks: Sequence[str]
    unmet: Sequence[Unmet] = ()  # of the first recording
    races: Sequence[Race] | None = None  # of the first recording, if they were looked for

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
        is_failure = self.unmet and verdict == "exit"
        return f"{short(first.context.name)}: {'failed' if is_failure else verdict}"


@dataclass(frozen=True)
class Side:
    """One run. Each format reads only as much of its stretches as it draws."""

    label: str
    recording: Recording
    stretches: Sequence[Stretch]
    _lock_texts: dict[LockEntry, str] = field(default_factory=dict)

    @property
    def detailed(self) -> int:
        return sum(len(numbers) for _, numbers in self.ranges())

    def ranges(self) -> Iterator[tuple[int, range]]:
        """CPUs, and events of theirs that are shown."""
        return (pair for each in self.stretches for pair in enumerate(each.numbers) if pair[1])

    @cached_property
    def events(self) -> dict[Key, Event]:
        """By time, and then CPU."""
        each = (self.recording.events_of(cpu, r.start, r.stop) for cpu, r in self.ranges())
        ordered = sorted(chain.from_iterable(each), key=lambda event: (event.lamport, event.cpu))
        return {(event.cpu, event.id): event for event in ordered}

    @cached_property
    def stints(self) -> list[Stint]:
        return [stint for each in self.stretches for stint in lanes.stints(self.recording, each)]

    @cached_property
    def holds(self) -> list[Hold]:
        return [hold for each in self.stretches for hold in lanes.holds(self.recording, each)]

    def arrows(self) -> Iterator[tuple[Key, Key]]:
        """Causes and their effects, where both are shown."""
        for cpu, numbers in self.ranges():
            for at, other in np.argwhere(lanes.causes(self.recording, cpu, numbers)).tolist():
                effect = cpu, numbers[at]
                if (cause := (other, self.events[effect].vector[other] - 1)) in self.events:
                    yield cause, effect

    def describe(self, event: Event) -> str:
        if not isinstance(entry := event.entry, LockEntry):
            return short(event.describe(self.recording.symbols))
        if entry not in self._lock_texts:  # naming a lock is slow
            self._lock_texts[entry] = short(event.describe(self.recording.symbols))
        return self._lock_texts[entry]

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
        return sum(side.detailed for side in self.sides)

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


def draw(subject: Subject, budget: int, *, with_links: bool = False) -> Picture:
    """Shows about `budget` events, however long the runs are.

    `with_links` adds the few that those refer to, and that a story or a deadlock does.
    """
    first = subject.comparison.first_divergence if subject.comparison else None
    marked = [*subject.chosen, *([first.recorded_event, first.replayed_event] if first else [])]
    times = [0, *map(last_time, subject.recordings), *(each.lamport for each in marked if each)]
    windows = choose_windows(subject.recordings, times, budget)
    sides = _sides(subject, windows, budget)
    if with_links and windows != [_WHOLE]:
        named = (time for each in subject.recordings for time in _named_times(each))
        windows = _merged([*windows, *(Window(max(t - _NEAR, 0), t + _NEAR) for t in named)])
        followed = (time for side in sides for time in _followed_times(side))
        windows = _merged([*windows, *(Window(time, time + 1) for time in followed)])
        sides = _sides(subject, windows, budget + 2 * _NEAR * _MOST_LINKS * MAX_CPUS)
    return Picture(subject, windows, sides)


def _sides(subject: Subject, windows: Sequence[Window], budget: int) -> list[Side]:
    sides = []
    for label, recording in zip(subject.labels, subject.recordings, strict=True):
        stretches = (_stretch(recording, window) for window in windows)
        sides.append(Side(label, recording, [each for each in stretches if each]))
        if sides[-1].detailed > 2 * budget:
            raise BadEvidence(f"The clocks of {recording.path} stand still, so no run produced it.")
    return sides


def _stretch(recording: Recording, window: Window) -> Stretch | None:
    streams = [each[Lane.EVENT] for each in recording.streams]
    numbers = [events_in(stream, window) for stream in streams]
    ends = [time_of(s, r[at]) for s, r in zip(streams, numbers, strict=True) if r for at in (0, -1)]
    return Stretch(min(ends), max(ends), numbers) if ends else None


def _named_times(recording: Recording) -> list[int]:
    story = recording.story.lines if recording.story else ()
    keys = [each.event for each in recording.summary.outcome.holds]
    return _times_of(recording, [*keys, *(each.before_event for each in story)])


def _followed_times(side: Side) -> list[int]:
    """Of the events before a stretch that are, to one within it, the latest of their CPU."""
    keys: list[Key | None] = []
    for stretch in reversed(side.stretches):
        for cpu, own in enumerate(stretch.numbers):
            vectors = lanes.event_rows(side.recording, cpu, own)["vector"]
            keys.append((cpu, own.start - 1) if own else None)
            for other, numbers in enumerate(stretch.numbers):
                counts = np.unique(vectors[vectors[:, other] <= numbers.start, other])
                keys += [(other, count - 1) for count in counts.tolist()]
    return _times_of(side.recording, keys)


def _times_of(recording: Recording, keys: Sequence[Key | None]) -> list[int]:
    known = [key for key in dict.fromkeys(keys) if key and has_event(recording, key)]
    return [time_of(recording.streams[cpu][Lane.EVENT], id) for cpu, id in known[:_MOST_LINKS]]


def has_event(recording: Recording, key: Key) -> bool:
    return 0 <= key[1] < recording.event_count(key[0])


def choose_windows(
    recordings: Sequence[Recording], times: Sequence[int], budget: int
) -> list[Window]:
    """Disjoint windows, in order, that hold `times` and at most `budget` events between them."""
    streams = [lanes[Lane.EVENT] for recording in recordings for lanes in recording.streams]
    if sum(stream.entries for stream in streams) <= budget:
        return [_WHOLE]
    distinct = sorted(set(times))
    return _merged([_around(streams, time, budget // len(distinct)) for time in distinct])


def _merged(windows: Sequence[Window]) -> list[Window]:
    merged: list[Window] = []
    for window in sorted(windows):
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
