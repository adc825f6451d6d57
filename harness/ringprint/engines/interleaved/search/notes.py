"""Collects the plugin's notes on a steered run, as the steps of its threads."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from ringprint.elf.unwind import Mapping, read_mappings
from ringprint.recording.contents import GENERAL
from ringprint.recording.slices import call_name

TEXT_BYTES = 64  # that are noted at each of a call's first two arguments

_WORDS = struct.Struct("=6Q")
_TEXTS = struct.Struct(f"={TEXT_BYTES}s{TEXT_BYTES}s")
_REGISTERS = struct.Struct("=17Q")
_KEPT_EDGE = 150  # accesses at each end of a long turn of one thread's
_MAX_EVENTS = 2000  # about so many are looked at. Of the earlier ones, accesses go first
_OPENING = {"open": 0, "creat": 0, "openat": 1}  # with the argument that is the path


class Note(IntEnum):
    POINT = 0
    STEP = 1
    ACCESS = 2
    PREEMPT = 3
    YIELD = 4
    ID = 5
    SURVEY = 6
    FREE = 7
    MAPS = 8
    RETURN = 9


class Kind(IntEnum):
    SITE = 1
    CALL = 2
    START = 3
    RETURN = 4
    ANYWHERE = 5


@dataclass
class Point:
    kind: int
    call: int
    state: bytes  # the registers, two texts, and the top of the stack
    address: int = 0  # these four once its access has been made
    size: int = 0
    value: int = 0
    verb: str = ""
    result: int | None = None  # these two once its call has returned
    later_texts: tuple[bytes, ...] = ()
    has_waited: bool = False  # in its call, while others took steps
    file: str | None = None  # that its first argument was opened as, if that is a descriptor

    @property
    def registers(self) -> dict[str, int]:
        return dict(zip((*GENERAL, "rip"), _REGISTERS.unpack_from(self.state), strict=True))

    @property
    def texts(self) -> tuple[bytes, ...]:
        """What a call's first two arguments point to. Before the call, it may be paged out."""
        return self.later_texts or _TEXTS.unpack_from(self.state, _REGISTERS.size)

    @property
    def stack(self) -> bytes:
        return self.state[_REGISTERS.size + _TEXTS.size :]

    def path(self, argument: int) -> str:
        text, is_whole, _ = self.texts[argument].partition(b"\0")
        return text.decode(errors="replace") + "..." * (not is_whole)


class Event(NamedTuple):
    note: int
    thread: int
    point: Point | None
    instead: int  # the thread that is chosen
    moment: tuple[int, int]

    @property
    def access(self) -> Point | None:
        is_access = self.note == Note.STEP and self.point and self.point.kind == Kind.SITE
        return self.point if is_access else None


class Notes:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.left_out = 0  # events before those
        self.tids: dict[int, int] = {}
        self.mappings: dict[int, list[Mapping]] = {}
        self._points: dict[int, Point] = {}  # each thread's latest
        self._spaces: dict[int, int] = {}  # of the threads
        self._files: dict[int, dict[int, str | None]] = {}  # by space and descriptor
        self._surveyed = self._in_a_row = 0

    def on_survey(self, note: int, data: bytes) -> None:
        if note == Note.SURVEY:
            self._surveyed = _WORDS.unpack(data)[0]
        elif note == Note.MAPS and data:
            self.mappings[self._surveyed] = read_mappings(data.decode(errors="surrogateescape"))

    def on_note(self, note: int, data: bytes) -> None:
        thread, first, second, third, cpu, count = _WORDS.unpack_from(data)
        point = self._points.get(thread)
        match note:
            case Note.POINT:
                self._points[thread] = point = Point(first, second, data[_WORDS.size :])
                if point.kind == Kind.CALL:
                    self._begin_call(thread, point)
            case Note.ID:
                self.tids[thread] = first
            case Note.ACCESS if point and point.kind == Kind.SITE:
                verb = "writes" if second % 2 else "reads"
                point.verb = "updates" if point.verb not in ("", verb) else verb
                point.address, point.size, point.value = first, second // 2, third
            case Note.RETURN if point and (point.kind, point.call) == (Kind.CALL, third):
                point.result = first - (first >> 63 << 64)
                point.later_texts = _TEXTS.unpack_from(data, _WORDS.size)
                self._spaces[thread] = second
                self._end_call(self._files.setdefault(second, {}), point, point.result)
                if self.events and self.events[-1].thread != thread:
                    point.has_waited = True
                    self._add(Event(note, thread, point, 0, (cpu, count)))
            case Note.STEP | Note.PREEMPT | Note.YIELD | Note.FREE:
                self._add(Event(note, thread, point, first, (cpu, count)))

    def _begin_call(self, thread: int, point: Point) -> None:
        """A process knows only the files that it opened itself, since a fork is not followed."""
        files = self._files.get(self._spaces.get(thread, 0), {})
        point.file = files.get(point.registers["rdi"])
        if call_name(point.call) in ("exit_group", "execve", "close_range"):
            files.clear()

    def _end_call(self, files: dict[int, str | None], point: Point, result: int) -> None:
        name = call_name(point.call)
        if name in _OPENING and result >= 0:
            files[result] = point.path(_OPENING[name])
        elif name in ("dup", "dup2", "dup3") and result >= 0:
            files[result] = point.file
        elif name == "close":
            files.pop(point.registers["rdi"], None)

    def _add(self, event: Event) -> None:
        events = self.events
        goes_on = events and (events[-1].note, events[-1].thread) == (Note.STEP, event.thread)
        self._in_a_row = self._in_a_row + 1 if goes_on else 1
        events.append(event)
        if self._in_a_row > 2 * _KEPT_EDGE and events[-_KEPT_EDGE - 1].access:
            del events[-_KEPT_EDGE - 1]
        if len(events) > 2 * _MAX_EVENTS:
            self._thin_out()

    def _thin_out(self) -> None:
        """What lies next to a preemption goes last, however long the run goes on after that."""
        older, later = self.events[: -_MAX_EVENTS // 2], self.events[-_MAX_EVENTS // 2 :]
        marks = [at for at, each in enumerate(older) if each.note == Note.PREEMPT][-3:]
        near = {at + step for at in marks for step in range(-_KEPT_EDGE // 3, 2 * _KEPT_EDGE)}
        calls = [at for at, each in enumerate(older) if not each.access][-_MAX_EVENTS // 2 :]
        kept = sorted(near.intersection(range(len(older))).union(calls))
        self.left_out += len(older) - len(kept)
        self.events = [older[at] for at in kept] + later
