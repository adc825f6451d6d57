"""Runs a shrunk schedule once more, and makes a story of the plugin's notes on it."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import groupby

from ringprint.elf.unwind import Mapping, read_mappings
from ringprint.engines.interleaved.machine import Stop
from ringprint.engines.interleaved.search.bench import Bench, Trial
from ringprint.engines.interleaved.search.wording import Deed, Kind, Point, deed_at
from ringprint.engines.interleaved.steering import CLOCK, Guide
from ringprint.engines.searching import Line
from ringprint.recording.ending import Modules, read_ending

_WORDS = struct.Struct("=4Q")
_KEPT_EDGE, _TOLD_EDGE = 150, 8  # accesses, or lines, at each end of a long turn of one thread's
_MAX_EVENTS = 2000  # about so many are looked at. Of the earlier ones, accesses go first
_TOLD_FRAMES = 4


class _Note(IntEnum):
    POINT = 0
    STEP = 1
    ACCESS = 2
    PREEMPT = 3
    YIELD = 4
    ID = 5
    SURVEY = 6
    FREE = 7
    MAPS = 8


@dataclass(frozen=True)
class _Event:
    note: int
    thread: int
    point: Point | None = None
    instead: int = 0  # the thread that is chosen

    @property
    def is_access(self) -> bool:
        return self.note == _Note.STEP and self.point is not None and self.point.kind == Kind.SITE


class Teller:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._events: list[_Event] = []
        self._points: dict[int, Point] = {}  # each thread's latest
        self._tids: dict[int, int] = {}
        self._mappings: dict[int, list[Mapping]] = {}
        self._at_stake: set[int] = set()  # the addresses at which there was a preemption
        self._surveyed = self._in_a_row = self._left_out = 0

    def tell(self, bench: Bench, guide: Guide) -> tuple[tuple[Line, ...], int]:
        """The lines, and how many came before them.

        Reading a process's mappings takes time in the guest, so another run is made for that.
        """
        bench.run(replace(guide, tells=True, surveys=True), self._on_survey)
        trial = bench.run(replace(guide, tells=True), self._on_note)
        deeds = [(event, self._deed(event)) for event in self._events]
        preempted = (each.point for each in self._events if each.note == _Note.PREEMPT)
        self._at_stake = {point.address for point in preempted if point}
        has_lines = any(deed and deed.file for _, deed in deeds)
        lines = (self._line(event, deed, has_lines=has_lines) for event, deed in deeds)
        told = list(_shortened(list(filter(None, lines))))
        return tuple(self._with_ending(told, trial)), self._left_out

    def _on_survey(self, note: int, data: bytes) -> None:
        if note == _Note.SURVEY:
            self._surveyed = _WORDS.unpack(data)[0]
        elif note == _Note.MAPS and data:
            self._mappings[self._surveyed] = read_mappings(data.decode(errors="surrogateescape"))

    def _on_note(self, note: int, data: bytes) -> None:
        thread, first, second, third = _WORDS.unpack_from(data)
        point = self._points.get(thread)
        match note:
            case _Note.POINT:
                self._points[thread] = Point(first, second, data[_WORDS.size :])
            case _Note.ID:
                self._tids[thread] = first
            case _Note.ACCESS if point and point.kind == Kind.SITE:
                verb = "writes" if second % 2 else "reads"
                point.verb = "updates" if point.verb not in ("", verb) else verb
                point.address, point.size, point.value = first, second // 2, third
            case _Note.STEP | _Note.PREEMPT | _Note.YIELD | _Note.FREE:
                self._add(_Event(note, thread, point, first))

    def _add(self, event: _Event) -> None:
        events = self._events
        goes_on = events and (events[-1].note, events[-1].thread) == (_Note.STEP, event.thread)
        self._in_a_row = self._in_a_row + 1 if goes_on else 1
        events.append(event)
        if self._in_a_row > 2 * _KEPT_EDGE and events[-_KEPT_EDGE - 1].is_access:
            del events[-_KEPT_EDGE - 1]
        if len(events) > 2 * _MAX_EVENTS:
            older, later = events[: -_MAX_EVENTS // 2], events[-_MAX_EVENTS // 2 :]
            kept = [each for each in older if not each.is_access][-_MAX_EVENTS // 2 :]
            self._left_out += len(older) - len(kept)
            self._events = kept + later

    def _deed(self, event: _Event) -> Deed | None:
        mappings = self._mappings.get(event.thread, [])
        return deed_at(event.point, mappings, self._modules) if event.point else None

    def _line(self, event: _Event, deed: Deed | None, *, has_lines: bool) -> Line | None:
        tid = self._tids.get(event.thread, 0)
        if event.note == _Note.FREE:
            return Line(tid, "... from here on, all threads run at once")
        if event.note == _Note.PREEMPT and event.instead == CLOCK:
            return Line(tid, "... time passes, while threads that could run are held up", True)
        if not deed:
            return None
        if event.note == _Note.PREEMPT:
            return Line(tid, f"is switched out before it {deed.words}", True, deed.file, deed.line)
        if event.note == _Note.YIELD:
            return Line(tid, "gives way", False, deed.file, deed.line)
        is_at_stake = event.point and event.point.address in self._at_stake
        if not tid or deed.is_routine or (deed.is_inner and has_lines and not is_at_stake):
            return None
        return Line(tid, deed.words, False, deed.file, deed.line)

    def _with_ending(self, told: list[Line], trial: Trial) -> list[Line]:
        ending, last = read_ending(trial.report, self._modules), told[-1].thread if told else 0
        if not ending:
            is_running = trial.stop == Stop.COUNT
            return [*told, Line(last, "is still running" if is_running else "ends with the kernel")]
        if ending.kind != "deadlock":
            # After a thread's crash, the others go on only until the kernel has stopped them.
            own = [at for at, line in enumerate(told) if line.thread == ending.thread]
            end = Line(ending.thread or last, ending.description, False, ending.file, ending.line)
            return [*(told[: own[-1] + 1] if own else told), end]
        for thread in ending.threads:
            names = [each.function for each in thread.frames if each.function][:_TOLD_FRAMES]
            words = "waits for ever" + (f", in {' < '.join(names)}" if names else "")
            told.append(Line(thread.tid, words, False, thread.file, thread.line))
        return told


def _shortened(lines: list[Line]) -> Iterator[Line]:
    for (thread, is_decisive), group in groupby(lines, lambda at: (at.thread, at.is_preemption)):
        turn = list(group)
        if len(turn) > 2 * _TOLD_EDGE + 1 and not is_decisive:
            gap, middle = Line(thread, "... other steps"), turn[_TOLD_EDGE:-_TOLD_EDGE]
            calls = [each for each in middle if each.action.startswith("calls ")][:_TOLD_EDGE]
            turn[_TOLD_EDGE:-_TOLD_EDGE] = [gap, *calls, gap] if calls else [gap]
        yield from turn
