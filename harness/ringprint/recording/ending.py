"""How a Linux command ended, from the launcher's report and the command's own files.

guest/launcher/protocol.h defines the report. It and the archive may be a stranger's.
"""

import errno
import functools
import os
import posixpath
import re
import signal
import struct
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

from ringprint.base.errors import BadEvidence
from ringprint.elf.budget import Budget
from ringprint.elf.module import Module
from ringprint.elf.unwind import Call, Mapping, Stack, mapping_at, read_mappings
from ringprint.recording.archive import Archive
from ringprint.recording.naming import NULL_PAGES

MAX_REPORT_BYTES = 4 << 20
_MAX_RECORDS = 161  # for each of 32 threads: its maps, itself and three stacks; then the ending
_STEPS = 3_000_000  # several seconds of reading DWARF
_NEAR_STACK_POINTER = 1 << 16

_RECORD = struct.Struct("<II")
_ENDING = struct.Struct("<IIII")
_THREAD = struct.Struct("<IIiiQ216s16s")
_REGISTERS = (  # noqa: SIM905
    "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp ss "
    "fs_base gs_base ds es fs gs"
).split()
_FROM_KERNEL = 0x80  # a signal's code when the CPU gave no address
_SYSTEM_LIBRARY = re.compile(
    r"^(/usr)?/lib(64)?/|/(lib(c|m|pthread|stdc\+\+|c\+\+|c\+\+abi|gcc_s|[a-z]+san)\.so|ld-)[^/]*$"
)
_RAISE_MEMORY = "Raise machine.memory"

Modules = Callable[[str], Module | None]


class _Record(IntEnum):
    ENDING = 1
    MAPS = 2
    THREAD = 3
    STACK = 4


class _How(IntEnum):
    EXIT = 1
    SIGNAL = 2
    DEADLOCK = 3
    NOT_EXECUTED = 4
    NO_ROOM = 5
    FAILURE = 6


class Frame(NamedTuple):
    pc: int
    path: str | None  # of the executable or library, in the guest
    function: str | None  # as the linker knows it


@dataclass(frozen=True)
class Thread:
    """One that crashed, or that waits in a deadlock."""

    pid: int
    tid: int
    name: str
    registers: dict[str, int]  # in a deadlock, "orig_rax" is the number of the system call
    frames: tuple[Frame, ...]  # from the innermost out
    file: str | None  # the innermost line that is not a system library's or a system header's
    line: int | None


@dataclass(frozen=True)
class Ending:
    """Its texts come from the guest, and may hold control characters."""

    kind: str  # exit, assert, fault or deadlock
    status: int | None  # as a shell reports it
    description: str
    signal: str | None = None
    # abort, null_pointer, bad_address, stack_overflow, read_only, division, instruction or
    # out_of_memory; or not_started, if the run says nothing about the command.
    cause: str | None = None
    file: str | None = None
    line: int | None = None
    thread: int | None = None
    threads: tuple[Thread, ...] = ()


@dataclass
class _Reported:
    pid: int
    tid: int
    signal: int
    code: int
    address: int
    registers: dict[str, int]
    name: str
    mappings: list[Mapping]
    stacks: list[tuple[int, bytes]] = field(default_factory=list)


@dataclass(frozen=True)
class _Report:
    how: _How
    value: int
    pid: int
    kills_for_memory: int
    text: str
    threads: list[_Reported]


def modules_of(archive: bytes, steps: int = _STEPS) -> Modules:
    """The command's files by their paths, for one who reads many reports. They share a budget."""
    files, budget = Archive(archive).files, Budget(steps)
    return functools.cache(lambda path: Module(files[path], budget) if path in files else None)


def read_ending(report: bytes, archive: bytes | Modules) -> Ending | None:
    """None if the run stopped before the report was whole. Damage raises BadEvidence."""
    try:
        parsed = _parse(report)
    except (ValueError, IndexError, struct.error) as error:
        raise BadEvidence(f"The report of how the command ended is damaged: {error}.") from None
    if parsed is None:
        return None
    match parsed.how:
        case _How.EXIT:
            return _exit(parsed, archive)
        case _How.SIGNAL:
            return _killed(parsed, archive)
        case _How.DEADLOCK:
            return _deadlock(parsed, archive)
    return _not_started(parsed)


def _parse(report: bytes) -> _Report | None:
    if len(report) > MAX_REPORT_BYTES:
        raise ValueError("it is too long")
    threads: list[_Reported] = []
    mappings: list[Mapping] = []
    at = 0
    for _ in range(_MAX_RECORDS):
        if at + _RECORD.size > len(report):
            return None
        kind, size = _RECORD.unpack_from(report, at)
        at += _RECORD.size + size
        if at > len(report):
            return None
        data = report[at - size : at]
        match _Record(kind):
            case _Record.MAPS:
                mappings = read_mappings(os.fsdecode(data))
            case _Record.THREAD:
                pid, tid, number, code, address, values, name = _THREAD.unpack(data)
                registers = dict(zip(_REGISTERS, struct.unpack("<27Q", values), strict=True))
                name = name.partition(b"\0")[0].removesuffix(b"\n").decode(errors="replace")
                threads.append(
                    _Reported(pid, tid, number, code, address, registers, name, mappings)
                )
            case _Record.STACK:
                threads[-1].stacks.append((int.from_bytes(data[:8], "little"), data[8:]))
            case _Record.ENDING:
                how, value, pid, kills = _ENDING.unpack_from(data)
                text = data[_ENDING.size :].decode(errors="replace")
                return _Report(_How(how), value, pid, kills, text, threads)
    raise ValueError("it has too many records")


def _exit(report: _Report, archive: bytes | Modules) -> Ending:
    text = f"exited with status {report.value}"
    if report.kills_for_memory:
        text += f", after one of its processes was killed for lack of memory. {_RAISE_MEMORY}"
        return Ending("exit", report.value, text, cause="out_of_memory")
    if not report.threads:
        return Ending("exit", report.value, text)
    # A script or a test runner may only be passing on the crash of another process.
    crashed, (thread,) = report.threads[0], _threads(report.threads[:1], archive)
    where = f" at {thread.file}:{thread.line}" if thread.file else _without_line(thread)
    text += f", after its process {crashed.name} died of {_signal_name(crashed.signal)}{where}"
    return Ending("exit", report.value, text, threads=(thread,))


def _killed(report: _Report, archive: bytes | Modules) -> Ending:
    number, name = report.value, _signal_name(report.value)
    kind, cause = ("assert", "abort") if number == signal.SIGABRT else ("fault", None)
    ending = Ending(kind, 128 + number, f"killed by {name}", name, cause)
    if number == signal.SIGKILL and report.kills_for_memory:
        text = f"killed by {name} for lack of memory. {_RAISE_MEMORY}"
        return replace(ending, description=text, cause="out_of_memory")
    if not report.threads:
        return ending
    (thread,) = _threads(report.threads[:1], archive)
    cause, what = _diagnosis(report.threads[0])
    text = f"{name}: {what}" if what else ending.description
    return replace(
        ending,
        description=text + ("" if thread.file else _without_line(thread)),
        cause=cause,
        file=thread.file,
        line=thread.line,
        thread=thread.tid,
        threads=(thread,),
    )


def _diagnosis(thread: _Reported) -> tuple[str | None, str | None]:
    """The cause, and what happened in words."""
    address = thread.address
    if thread.signal == signal.SIGABRT:
        return "abort", "the program aborted"
    if thread.code <= 0:  # a process sent it
        return None, None
    match thread.signal:
        case signal.SIGFPE:
            return "division", "division by zero, or another error in arithmetic"
        case signal.SIGILL:
            return "instruction", "a trap, or an instruction that the guest's CPU lacks"
        case signal.SIGSEGV | signal.SIGBUS if thread.code == _FROM_KERNEL:
            return "bad_address", "a wild pointer, a misaligned vector or a privileged instruction"
        case signal.SIGBUS:
            return "bad_address", f"access to {address:#x}, past the end of a mapped file"
        case signal.SIGSEGV:
            return _segmentation_fault(thread)
    return None, None


def _segmentation_fault(thread: _Reported) -> tuple[str, str]:
    address, registers = thread.address, thread.registers
    mapping = mapping_at(thread.mappings, address)
    if address == registers["rip"]:
        cause = "null_pointer" if address < NULL_PAGES else "bad_address"
        return cause, f"jump to {address:#x}, where there is no code"
    if address < NULL_PAGES:
        return "null_pointer", f"null pointer access at {address:#x}"
    if mapping and mapping.permissions.startswith("r-"):
        return "read_only", f"write to read-only memory at {address:#x}"
    stack = mapping_at(thread.mappings, registers["rsp"])
    is_below = not stack or "w" not in stack.permissions or 0 < registers["rsp"] - address <= 128
    if is_below and abs(address - registers["rsp"]) < _NEAR_STACK_POINTER:
        return "stack_overflow", "stack overflow"
    return "bad_address", f"access to the invalid address {address:#x}"


def _deadlock(report: _Report, archive: bytes | Modules) -> Ending:
    threads = _threads(report.threads, archive)
    who = "its only thread waits" if report.value == 1 else f"all its {report.value} threads wait"
    ending = Ending("deadlock", None, f"deadlock: {who} for ever", threads=threads)
    # The first thread is mostly just waiting for the others to end.
    placed = sorted(
        (each for each in threads if each.file), key=lambda each: each.tid == report.pid
    )
    if not placed:
        return ending
    return replace(ending, file=placed[0].file, line=placed[0].line, thread=placed[0].tid)


def _not_started(report: _Report) -> Ending:
    reason = os.strerror(report.value) if report.value in errno.errorcode else "unknown error"
    status = 127 if report.how == _How.NOT_EXECUTED and report.value == errno.ENOENT else 126
    if report.how == _How.NO_ROOM:
        text = f"its files do not fit in the guest. {_RAISE_MEMORY} by {report.value} MiB or more"
    elif report.how == _How.NOT_EXECUTED:
        text = f"the guest's kernel refused to execute it ({reason})"
    else:
        text = f"the launcher failed at {report.text!r} ({reason})"
    return Ending("exit", status, f"the command did not start: {text}", cause="not_started")


def _threads(reported: list[_Reported], archive: bytes | Modules) -> tuple[Thread, ...]:
    module_at = modules_of(archive) if isinstance(archive, bytes) else archive
    # Every stack is walked first, since one line of a large program may use up the budget.
    stacks = [list(Stack(t.mappings, t.stacks, module_at).calls(t.registers)) for t in reported]
    frames = [tuple(map(_frame, calls)) for calls in stacks]
    return tuple(
        Thread(each.pid, each.tid, each.name, each.registers, named, *users_place(calls))
        for each, calls, named in zip(reported, stacks, frames, strict=True)
    )


def _frame(call: Call) -> Frame:
    name = call.module.function(call.address) if call.module and call.address else None
    return Frame(call.pc, call.path, name)


def is_users(path: str | None) -> bool:
    return bool(path and not _SYSTEM_LIBRARY.search(path))


def users_place(calls: list[Call]) -> tuple[str | None, int | None]:
    for _, path, module, address in calls:
        if is_users(path) and module and address and (place := module.users_place(address)):
            return place
    return None, None


def _without_line(thread: Thread) -> str:
    """The nearest that there is to a line: the innermost function, the user's if there is one."""
    mapped = [frame for frame in thread.frames if frame.path]
    users = [frame for frame in mapped if is_users(frame.path)]
    for _, path, function in (users or mapped)[:1]:
        file = posixpath.basename(path or "")
        return f", in {function} ({file})" if function else f", in {file}"
    return ""


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
