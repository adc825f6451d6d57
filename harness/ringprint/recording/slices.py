"""The events of an interleaved run: a vCPU takes its turn, or makes one of Linux's system calls."""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from ringprint.recording.layout import Entries, Lane

_LAUNCHER_CODE = range(0x10000, 0x20000)  # as guest/launcher/launcher.ld places it
_NO_CPU = 0xFFFF
_WHY = {1: "used up its slice", 2: "paused", 3: "halted", 4: "was held"}
_SHOWN_ARGUMENTS = 4
_CALL_NUMBERS = "lib/libc/include/x86_64-linux-musl/bits/syscall.h"


class Slice(NamedTuple):
    """A vCPU takes over from another."""

    previous_cpu: int
    why: int  # that one stopped
    instructions: int  # of all vCPUs, before it
    pc: int

    @property
    def name(self) -> str:
        return "slice"

    def describe(self) -> str:
        if self.previous_cpu == _NO_CPU:
            return f"runs from {self.pc:#x}"
        return f"runs from {self.pc:#x}: CPU {self.previous_cpu} {_WHY.get(self.why, 'stopped')}"


class LinuxCall(NamedTuple):
    """A `syscall` instruction. Its result comes later, and is part of the machine's state."""

    call: int
    instructions: int
    pc: int
    arguments: tuple[int, ...]
    thread_pointer: int  # which tells the threads of a process apart
    is_launchers: bool  # made to start a command or to report on it, and not by the command

    @property
    def name(self) -> str:
        return call_name(self.call)

    def describe(self) -> str:
        shown = (str(n) if n < 1 << 16 else f"{n:#x}" for n in self.arguments[:_SHOWN_ARGUMENTS])
        return f"{'launcher: ' if self.is_launchers else ''}{self.name}({', '.join(shown)})"


def call_name(number: int) -> str:
    return _call_names().get(number, f"syscall_{number}")


def call_number(name: str) -> int | None:
    return next((number for number, each in _call_names().items() if each == name), None)


def entries_by_event(
    lane: Lane, rows: Entries, *, has_launcher: bool
) -> dict[int, Slice | LinuxCall]:
    if lane == Lane.CONTEXT:
        return {row[0]: Slice(*row[1:]) for row in rows.tolist()}
    return {
        event: LinuxCall(
            call,
            instructions,
            pc,
            tuple(arguments.tolist()),
            thread_pointer,
            has_launcher and pc in _LAUNCHER_CODE,
        )
        for event, call, instructions, pc, arguments, thread_pointer in rows.tolist()
    }


@cache
def _call_names() -> dict[int, str]:
    header = files("ziglang").joinpath(_CALL_NUMBERS).read_text()
    return {int(number): name for name, number in re.findall(r"__NR_(\w+)\s+(\d+)", header)}
