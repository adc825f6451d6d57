"""Runs a shrunk schedule once more, and puts the plugin's notes on it into words."""

import struct
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import groupby

from ringprint.elf.unwind import Call, Mapping, Stack, read_mappings
from ringprint.engines.command_search.bench import Bench
from ringprint.engines.interleaved.machine import Stop
from ringprint.engines.interleaved.steering import CLOCK, Guide
from ringprint.engines.searching import Line
from ringprint.recording.contents import GENERAL
from ringprint.recording.ending import Modules, is_users, read_ending, users_place
from ringprint.recording.slices import call_name

_WORDS = struct.Struct("=4Q")
_REGISTERS = struct.Struct("=17Q")
_EDGE = 10  # how many steps are told at each end of a thread's turn
_MAX_EVENTS = 400  # that are told: the last
_FUTEX, _FUTEX_COMMAND, _FUTEX_WAITS = 202, 0x7F, (0, 6, 9, 11, 13)
_CALLS = {
    "clone": "starts a thread or a process",
    "clone3": "starts a thread or a process",
    "fork": "starts a process",
    "vfork": "starts a process",
    "exit": "ends",
    "exit_group": "exits",
    "nanosleep": "sleeps",
    "clock_nanosleep": "sleeps",
    "sched_yield": "yields",
    "wait4": "waits for a process",
}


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


class _Kind(IntEnum):
    SITE = 1
    CALL = 2
    START = 3
    RETURN = 4
    ANYWHERE = 5


@dataclass
class _Point:
    kind: int
    call: int
    state: bytes  # the registers, and then the top of the stack
    address: int = 0  # these four once its access has been made
    size: int = 0
    value: int = 0
    verb: str = ""


@dataclass(frozen=True)
class _Event:
    note: int
    thread: int
    point: _Point | None = None
    number: int = 0  # the thread that is chosen instead, or for no point the steps left out


class Teller:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._events: list[_Event] = []
        self._points: dict[int, _Point] = {}  # each thread's latest
        self._tids: dict[int, int] = {}
        self._mappings: dict[int, list[Mapping]] = {}
        self._surveyed = 0
        self._in_a_row = 0

    def tell(self, bench: Bench, guide: Guide) -> tuple[tuple[Line, ...], int]:
        """The lines, and how many came before them.

        Reading a process's mappings takes time in the guest, so another run is made for that.
        """
        bench.run(replace(guide, tells=True, surveys=True), self._on_survey)
        trial = bench.run(replace(guide, tells=True), self._on_note)
        ending = read_ending(trial.report, self._modules)
        events = self._events
        crashed = ending.thread if ending and ending.kind in ("assert", "fault") else None
        lines = [self._line(event) for event in events[-_MAX_EVENTS:]]
        told = [line for line, _ in groupby(filter(None, lines))]
        if crashed:  # after its last step, the others only go on until the kernel has stopped them
            own = [at for at, line in enumerate(told) if line.thread == crashed]
            told = told[: own[-1] + 1] if own else told
        if ending and ending.kind == "deadlock":
            for thread in ending.threads:
                names = [each.function for each in thread.frames if each.function]
                where = f", in {' < '.join(names[:4])}" if names else ""
                told.append(
                    Line(thread.tid, f"waits for ever{where}", False, thread.file, thread.line)
                )
        elif not ending:
            what = "is still running" if trial.stop == Stop.COUNT else "is ended by the kernel"
            told += [Line(last.thread, what) for last in told[-1:]]
        else:
            who = ending.thread or (told[-1].thread if told else 0)
            told.append(Line(who, ending.description, False, ending.file, ending.line))
        return tuple(told), max(len(events) - _MAX_EVENTS, 0)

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
                self._points[thread] = _Point(first, second, data[_WORDS.size :])
            case _Note.ID:
                self._tids[thread] = first
            case _Note.ACCESS if point and point.kind == _Kind.SITE:
                verb = "writes" if second % 2 else "reads"
                point.verb = "updates" if point.verb not in ("", verb) else verb
                point.address, point.size, point.value = first, second // 2, third
            case _Note.STEP if point:
                self._add_step(_Event(note, thread, point))
            case _Note.PREEMPT | _Note.YIELD | _Note.FREE:
                self._events.append(_Event(note, thread, point, first))
                self._in_a_row = 0

    def _add_step(self, event: _Event) -> None:
        """Keeps both ends of a long turn, with a count in between."""
        events = self._events
        self._in_a_row = self._in_a_row + 1 if events and events[-1].thread == event.thread else 1
        events.append(event)
        if self._in_a_row == 2 * _EDGE + 2:
            events[-_EDGE - 2 : -_EDGE] = [_Event(_Note.STEP, event.thread, None, 2)]
        elif self._in_a_row > 2 * _EDGE + 2:
            del events[-_EDGE - 1]
            events[-_EDGE - 1] = replace(events[-_EDGE - 1], number=self._in_a_row - 2 * _EDGE)

    def _line(self, event: _Event) -> Line | None:
        tid, point = self._tids.get(event.thread, 0), event.point
        if event.note == _Note.FREE:
            return Line(tid, "... from here on, all threads run at once")
        if not point:
            return (
                Line(tid, f"... {event.number:,} other steps") if event.note == _Note.STEP else None
            )
        registers = dict(zip((*GENERAL, "rip"), _REGISTERS.unpack_from(point.state), strict=True))
        mappings = self._mappings.get(event.thread, [])
        stack = Stack(mappings, [(registers["rsp"], point.state[_REGISTERS.size :])], self._modules)
        calls = list(stack.calls(registers))
        if len(calls) == 1 and point.kind == _Kind.CALL and len(point.state) > _REGISTERS.size:
            # glibc's clone has no unwind table at its system call, and no frame either.
            caller = int.from_bytes(point.state[_REGISTERS.size :][:8], "little")
            calls += stack.calls(registers | {"rip": caller - 1, "rsp": registers["rsp"] + 8})
        file, line = users_place(calls)
        deed, function = self._deed(point, registers, mappings), _function(calls, bool(file))
        # Such as the bookkeeping around a thread's start and end.
        is_inner = point.kind == _Kind.SITE and not is_users(calls[0].path) and not function
        if event.note == _Note.STEP and (not deed or not tid or is_inner):
            return None
        is_plain = point.kind == _Kind.CALL and function == call_name(point.call)
        deed = (deed or "goes on") + (f" in {function}" if function and not is_plain else "")
        if event.note == _Note.YIELD:
            return Line(tid, "gives way", False, file, line)
        if event.note == _Note.PREEMPT and event.number == CLOCK:
            return Line(tid, "runs out its time while the others are held up", True, file, line)
        if event.note == _Note.PREEMPT:
            return Line(tid, f"is switched out before it {deed}", True, file, line)
        return Line(tid, deed, False, file, line)

    def _deed(self, point: _Point, registers: dict[str, int], mappings: list[Mapping]) -> str:
        if point.kind == _Kind.SITE:
            if not point.verb:
                return ""
            name = self._name(point.address, mappings)
            joint = ", now" if point.verb == "updates" else " ="
            return f"{point.verb} {name}" + (f"{joint} {_value(point)}" if point.size <= 8 else "")
        if point.kind != _Kind.CALL:
            return ""
        if point.call == _FUTEX:
            waits = registers["rsi"] & _FUTEX_COMMAND in _FUTEX_WAITS
            name = self._name(registers["rdi"], mappings)
            return f"waits on {name}" if waits else f"wakes whoever waits on {name}"
        name = call_name(point.call)
        return _CALLS.get(name, f"calls {name}")

    def _name(self, address: int, mappings: list[Mapping]) -> str:
        for mapping in mappings:
            module = None if mapping.offset else self._modules(mapping.path)
            base = module.address_of(0) if module else None
            if not module or base is None or address < mapping.start:
                continue
            if name := module.variable(address - mapping.start + base):
                return name
        return f"{address:#x}"


def _function(calls: list[Call], has_line: bool) -> str | None:
    """The library's function that the program called, or for want of a line the program's own."""
    own = next((at for at, call in enumerate(calls) if is_users(call.path)), None)
    if own is None or (has_line and not own):
        return None
    call = calls[own - has_line]
    return call.module.function(call.address) if call.module and call.address else None


def _value(point: _Point) -> str:
    """The type is not known, so small numbers are taken as signed and large ones as bits."""
    bits = 8 * point.size
    signed = point.value - (point.value >> bits - 1 << bits)
    return str(signed) if abs(signed) < 1 << 22 else f"{point.value:#x}"
