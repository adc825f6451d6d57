"""The program's threads and memory, as gdb is to see them in a stopped guest."""

import re
import struct
from dataclasses import dataclass
from functools import cached_property

from ringprint.debug.guest import REGISTERS, Guest
from ringprint.elf.symbols import Names
from ringprint.recording.layout import PROGRAM_BASE

USER_END = 1 << 36
_HEAP_BASE = 1 << 32
_PAGE = 4096
_MAX_THREADS, _MOST_FRAMES = 1024, 64
_RUNNABLE, _BLOCKED = 2, 3  # of enum thread_state

_RBX, _RCX, _RBP, _RSP, _R11, _RIP = 1, 2, 6, 7, 11, 16
_PUSHES = {b"\x53": _RBX, b"\x41\x54": 12, b"\x41\x55": 13, b"\x41\x56": 14, b"\x41\x57": 15}
_PROLOGUE = re.compile(rb"\x55\x48\x89\xe5((?:\x41[\x54-\x57]|\x53)*)")  # rbp, then other pushes
_CALL, _CALL_SIZE = b"\xe8", 5

# In QEMU's register packet. gdb's default layout is the same without the system registers.
_CS, _FS_BASE, _X87, _END = 140, 164, 236, 608


@dataclass(frozen=True)
class Thread:
    id: int
    address: int
    state: int
    frame: int
    block: int

    @property
    def waits(self) -> bool:
        return self.state == _BLOCKED


@dataclass(frozen=True)
class Cpu:
    vcpu: int
    registers: bytes

    @property
    def is_in_program(self) -> bool:
        return _field(self.registers, _CS, 4) % 4 == 3

    @property
    def pc(self) -> int:
        return _field(self.registers, _RIP * 8)

    @property
    def block(self) -> int:
        """Of the thread that it runs, or last ran."""
        return _field(self.registers, _FS_BASE)


class Scene:
    """Holds until the guest runs again. At most one thread is outside the kernel."""

    def __init__(self, guest: Guest, names: Names, vcpu: int, *, paused: bool = False) -> None:
        self._guest, self._names, self._paused = guest, names, paused
        self._text = range(*(names.marks.get(f"__rp_text_{end}", 0) for end in ("start", "end")))
        self.cpu = Cpu(vcpu, guest.registers(vcpu))
        if not paused and not self.cpu.is_in_program:
            cpus = (Cpu(other, guest.registers(other)) for other in range(1, guest.vcpus + 1))
            self.cpu = next((cpu for cpu in cpus if cpu.is_in_program), self.cpu)

    @cached_property
    def current(self) -> Thread:
        paused = self._guest.number(self._guest.layout.paused_thread) if self._paused else None
        for thread in self._slots:
            if thread.address == paused if self._paused else thread.block == self.cpu.block:
                return thread
        return self._slots[0] if self._slots else Thread(0, 0, _RUNNABLE, 0, 0)

    @cached_property
    def threads(self) -> dict[int, Thread]:
        alive = (t for t in self._slots if t.state in (_RUNNABLE, _BLOCKED))
        return dict(sorted({t.id: t for t in (*alive, self.current)}.items()))

    def is_running(self, thread: Thread) -> bool:
        return self.cpu.is_in_program and thread.block == self.cpu.block

    def registers(self, thread: Thread) -> str:
        """The answer to a g packet."""
        if self.is_running(thread):
            return (self.cpu.registers[:_FS_BASE] + self.cpu.registers[_X87:_END]).hex()
        values = self._in_own_code(thread)
        pc = values[_RIP]
        if pc != self._saved(thread)[_RIP]:  # a return address may be in the next line already
            values[_RIP] -= _CALL_SIZE if self.read(pc - _CALL_SIZE, 1) == _CALL else 1
        words = (
            struct.pack("<Q", values[n]).hex() if n in values else "xx" * 8
            for n in range(REGISTERS)
        )
        return "".join(words).ljust(2 * (_FS_BASE + _END - _X87), "x")

    def next_pc(self, thread: Thread) -> int:
        """Where a thread that is in the kernel will go on in the frame that gdb sees."""
        return self._in_own_code(thread)[_RIP]

    def thread_local(self, thread: Thread, offset: int) -> int:
        return thread.block - self._guest.number(self._guest.layout.tls_size) + offset

    def read(self, address: int, size: int) -> bytes:
        """Up to the end of a page. Pages appear on first use, and before that count as zeros."""
        size = min(size, _PAGE - address % _PAGE)
        if not PROGRAM_BASE <= address < USER_END:
            return b""
        if data := self._guest.read(address, size):
            return data
        is_valid = address >= _HEAP_BASE or address < self._data_end
        return bytes(size if is_valid else 0)

    @cached_property
    def _data_end(self) -> int:
        return self._guest.number(self._guest.layout.data_end)

    @cached_property
    def _slots(self) -> list[Thread]:
        layout, size = self._guest.layout, self._guest.layout.thread_size
        count = min(self._guest.number(layout.thread_slots, 4), _MAX_THREADS)
        table = self._guest.read(layout.threads, count * size) or b""
        return [
            Thread(
                _field(table, at + layout.id, 4),
                layout.threads + at,
                _field(table, at + layout.state, 4),
                _field(table, at + layout.frame),
                _field(table, at + layout.block),
            )
            for at in range(0, len(table), size or 1)
        ]

    def _saved(self, thread: Thread) -> dict[int, int]:
        layout = self._guest.layout
        frame = self._guest.read(thread.frame, layout.frame_size) or b""
        kept = (n for n in range(REGISTERS) if n not in (_RCX, _R11))  # which `syscall` overwrites
        return {n: _field(frame, layout.registers[n]) for n in kept}

    def _in_own_code(self, thread: Thread) -> dict[int, int]:
        """Its registers in the program's innermost frame, if it has one. libc has no DWARF."""
        values = saved = self._saved(thread)
        for _ in range(_MOST_FRAMES):
            if values[_RIP] in self._text:
                return values
            start = self._names.function_start(values[_RIP] - 1)
            prologue = _PROLOGUE.match(self._guest.read(start, 16) or b"") if start else None
            base = values[_RBP]
            if not prologue or not _HEAP_BASE < base < USER_END:
                break
            values = {n: values[n] for n in _PUSHES.values()}
            for depth, push in enumerate(re.findall(rb"\x41.|\x53", prologue[1]), 1):
                values[_PUSHES[push]] = self._guest.number(base - 8 * depth)
            caller_base, pc = self._guest.number(base), self._guest.number(base + 8)
            values |= {_RBP: caller_base, _RSP: base + 16, _RIP: pc}
        return saved


def _field(data: bytes, offset: int, size: int = 8) -> int:
    return int.from_bytes(data[offset : offset + size], "little")
