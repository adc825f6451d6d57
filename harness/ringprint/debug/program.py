"""A program on ringprint's kernel as gdb is to see it: its own threads and memory."""

import io
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

from elftools.elf.elffile import ELFFile

from ringprint.base.errors import BadInput
from ringprint.debug.interface import Files, Scene
from ringprint.debug.paging import Space
from ringprint.debug.registers import Description, Registers, unpacked
from ringprint.debug.travel import Travel, diverged_before
from ringprint.elf.symbols import Names, Symbols
from ringprint.engines.tape import EVERYWHERE, Poll, Tape
from ringprint.recording import Event, Recording
from ringprint.recording.contents import GENERAL, PAGE
from ringprint.recording.layout import PROGRAM_BASE

ADDRESSES = range(PROGRAM_BASE, 1 << 36)
_HEAP_BASE = 1 << 32
_MAX_THREADS, _MOST_FRAMES = 1024, 64
_MOST_BYTES = 1 << 14  # of a thread or a frame
_RUNNABLE, _BLOCKED = 2, 3  # of enum thread_state

_IN_FRAME = (*GENERAL, "rip")
_PUSHES = {b"\x53": "rbx", **{bytes([0x41, 0x48 + n]): f"r{n}" for n in range(12, 16)}}
_PROLOGUE = re.compile(rb"\x55\x48\x89\xe5((?:\x41[\x54-\x57]|\x53)*)")  # rbp, then other pushes
_CALL, _CALL_SIZE = b"\xe8", 5


class Layout(NamedTuple):
    """Where a recording's kernel keeps what the debugger needs, as guest/kernel/debug.c says."""

    # Addresses.
    paused_thread: int
    pause_cpu: int
    pause_event: int
    first_event_count: int
    threads: int
    thread_slots: int
    data_end: int
    tls_size: int
    # Sizes and offsets.
    cpu_size: int
    thread_size: int
    id: int
    state: int
    frame: int
    block: int
    frame_size: int
    registers: tuple[int, ...]

    @classmethod
    def of(cls, recording: Recording) -> Self:
        words = struct.Struct(f"<{len(cls._fields) - 1 + len(_IN_FRAME)}Q")
        with suppress(Exception):  # the file may be a stranger's
            elf = ELFFile(io.BytesIO(recording.kernel))
            offset = next(
                elf.address_offsets(Symbols(recording.kernel).address("debug_layout") or 0)
            )
            values = words.unpack_from(recording.kernel, offset)
            layout = cls._make([*values[: -len(_IN_FRAME)], values[-len(_IN_FRAME) :]])
            if max(layout.thread_size, layout.frame_size) <= _MOST_BYTES:
                return layout
        raise BadInput(
            f"The kernel in {recording.path} cannot be debugged, since it does not say "
            "where it keeps its threads. Record it again."
        )


class Memory(Protocol):
    def read(self, address: int, size: int) -> bytes:
        """Up to the end of a page, or nothing."""


class Program:
    """What holds at every moment of a recording."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.layout = recording, Layout.of(recording)
        self.names = names = Names(recording.program)
        self.text = range(*(names.marks.get(f"__rp_text_{end}", 0) for end in ("start", "end")))

    @cached_property
    def errno_offset(self) -> int | None:
        with suppress(Exception):
            table: Any = ELFFile(io.BytesIO(self.recording.program)).get_section_by_name(".symtab")
            found = (s for s in table.iter_symbols() if s.name.endswith("__errno_location.number"))
            return int(next(found)["st_value"])
        return None

    def events_logged(self, memory: Memory, cpu: int) -> int:
        return number_at(memory, self.layout.first_event_count + cpu * self.layout.cpu_size, 4)

    def describe(self, memory: Memory, event: Event | None) -> str:
        recording = self.recording
        if event is None:
            counts = ((n, self.events_logged(memory, n)) for n in range(recording.context.cpus))
            ahead = [f"{cpu}:{n}" for cpu, n in counts if n < recording.event_count(cpu)]
            return f"Between events. The next on each CPU: {', '.join(ahead)}."
        text = event.describe(recording.symbols)
        if event.name == "outcome":
            text = recording.summary.outcome.description
        return f"At event {event.cpu}:{event.id}, in thread {event.thread}: {text}"


@dataclass(frozen=True)
class _Thread:
    id: int
    state: int
    frame: int
    block: int


class ProgramScene(Scene):
    """At most one thread is outside the kernel. A thread's number is its pthread_t.

    The current one is that of `event`, or else the one with this thread `block`.
    """

    def __init__(
        self,
        program: Program,
        memory: Memory,
        cpus: list[Registers],
        block: int,
        event: Event | None = None,
    ) -> None:
        self._program, self._memory, self._block, self._event = program, memory, block, event
        self.running = None if event else next((cpu for cpu in cpus if cpu["cs"] % 4 == 3), None)

    @cached_property
    def current(self) -> int:
        if self._event and self._event.thread is not None:
            return self._event.thread + 1
        return next((n for n, thread in self._slots.items() if thread.block == self._block), 1)

    @cached_property
    def threads(self) -> Mapping[int, str]:
        return {
            number: f"thread {thread.id}{', waiting' * (thread.state == _BLOCKED)}"
            for number, thread in sorted(self._slots.items())
            if thread.state in (_RUNNABLE, _BLOCKED) or number == self.current
        }

    def is_running(self, thread: int) -> bool:
        return self.running is not None and self.running["fs_base"] == self._slots[thread].block

    def registers(self, thread: int) -> Registers:
        if self.running and self.is_running(thread):
            return self.running
        values = self._in_own_code(thread)
        pc = values["rip"]
        if self._is_in_library(thread):  # a return address may be in the next line already
            pc -= _CALL_SIZE if self.read(thread, pc - _CALL_SIZE, 1) == _CALL else 1
        return {**values, "rip": pc, "fs_base": self._slots[thread].block}

    def read(self, thread: int, address: int, size: int) -> bytes:
        """Pages appear on first use, and before that count as zeros."""
        size = min(size, PAGE - address % PAGE)
        if address not in ADDRESSES:
            return b""
        if data := self._memory.read(address, size):
            return data
        is_valid = address >= _HEAP_BASE or address < self._number(self._program.layout.data_end)
        return bytes(size if is_valid else 0)

    def errno_location(self, thread: int) -> int | None:
        offset = self._program.errno_offset
        return None if offset is None else self.thread_local(thread, offset, 0)

    def thread_local(self, thread: int, offset: int, link_map: int) -> int:
        return self._slots[thread].block - self._number(self._program.layout.tls_size) + offset

    def tape_thread(self, thread: int) -> int:
        return self._slots[thread].block

    def resumes_within(self, thread: int) -> range:
        if self.is_running(thread):
            return EVERYWHERE
        pc = self._in_own_code(thread)["rip"]
        return range(pc, pc + 1)

    def left_within(self, thread: int) -> range:
        is_hidden = not self.is_running(thread) and self._is_in_library(thread)
        return self._program.text if is_hidden else EVERYWHERE

    def _number(self, address: int, size: int = 8) -> int:
        return number_at(self._memory, address, size)

    @cached_property
    def _slots(self) -> dict[int, _Thread]:
        layout = self._program.layout
        count = min(self._number(layout.thread_slots, 4), _MAX_THREADS)
        threads = [
            _Thread(
                self._number(at + layout.id, 4),
                self._number(at + layout.state, 4),
                self._number(at + layout.frame),
                self._number(at + layout.block),
            )
            for at in (layout.threads + slot * layout.thread_size for slot in range(count))
        ]
        return {thread.id + 1: thread for thread in threads or [_Thread(0, _RUNNABLE, 0, 0)]}

    def _saved(self, thread: int) -> dict[str, int]:
        frame, offsets = self._slots[thread].frame, self._program.layout.registers
        return {
            name: self._number(frame + offset)
            for name, offset in zip(_IN_FRAME, offsets, strict=True)
            if name not in ("rcx", "r11")  # which `syscall` overwrites
        }

    def _is_in_library(self, thread: int) -> bool:
        return self._in_own_code(thread)["rip"] != self._saved(thread)["rip"]

    def _in_own_code(self, thread: int) -> dict[str, int]:
        """Its registers in the program's innermost frame, if it has one. libc has no DWARF."""
        values = saved = self._saved(thread)
        for _ in range(_MOST_FRAMES):
            if values["rip"] in self._program.text:
                return values
            start = self._program.names.function_start(values["rip"] - 1)
            prologue = _PROLOGUE.match(self._code(start)) if start else None
            base = values["rbp"]
            if not prologue or not _HEAP_BASE < base < ADDRESSES.stop:
                break
            values = {name: values[name] for name in _PUSHES.values()}
            for depth, push in enumerate(re.findall(rb"\x41.|\x53", prologue[1]), 1):
                values[_PUSHES[push]] = self._number(base - 8 * depth)
            values |= {"rbp": self._number(base), "rsp": base + 16, "rip": self._number(base + 8)}
        return saved

    def _code(self, address: int, size: int = 16) -> bytes:
        start = self._memory.read(address, size)
        return start + self._memory.read(address + len(start), size - len(start))


class ProgramTravel(Travel):
    description = Description()
    addresses = ADDRESSES

    def __init__(self, program: Program, tape: Tape) -> None:
        super().__init__(program.recording, tape)
        self._program = program
        self._memory = Space.of(tape, unpacked(tape.cpus()[0].tobytes()))  # which never changes
        self._events = [self._logged(cpu) for cpu in range(self.recording.context.cpus)]

    def files(self) -> Files:
        return Files(self.recording.program)

    def describe(self) -> str:
        return self._program.describe(self._memory, self.event)

    def _logged(self, cpu: int) -> int:
        return self._program.events_logged(self._memory, cpu)

    def _look(self, tape_thread: int | None, event: Event | None = None) -> Scene:
        cpus: list[Registers] = [unpacked(cpu.tobytes()) for cpu in self.tape.cpus()]
        block = tape_thread or cpus[self.tape.running_cpu]["fs_base"]
        return ProgramScene(self._program, self._memory, cpus, block, event)

    def _reach(self, name: str, event: Event, poll: Poll) -> Scene:
        if self._events[event.cpu] <= event.id:
            raise diverged_before(event)
        self._last_where(lambda: self._logged(event.cpu) <= event.id, poll)
        return self._look(None, event)

    def _go_to_start(self, poll: Poll) -> None:
        self._scene = self._reach("start", self.recording.find_event("start"), poll)


def number_at(memory: Memory, address: int, size: int = 8) -> int:
    return int.from_bytes(memory.read(address, size), "little")
