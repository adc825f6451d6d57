"""Puts one point of a command's thread into words, with the user's line."""

import re
import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from ringprint.elf.unwind import Call, Mapping, Stack
from ringprint.recording.contents import GENERAL
from ringprint.recording.ending import Modules, is_users, users_place
from ringprint.recording.slices import call_name

_STATE = struct.Struct("=17Q64s64s")  # the registers, and what the first two arguments point to
_LONGEST_NAME, _LONGEST_TEXT = 60, 24
_FUTEX_COMMAND, _FUTEX_WAITS = 0x7F, (0, 6, 9, 11, 13)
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
_LOCKING = re.compile(r"mutex|lock|cond|sem_|barrier|once")
_ROUTINE_CALLS = ("close", "fcntl", "dup2", "munmap", "ioctl", "lseek", "fstat")
# Which argument is a path.
_PATHS = {
    **dict.fromkeys(("open", "stat", "lstat", "access", "execve", "mkdir", "rmdir"), 0),
    **dict.fromkeys(("rename", "link", "symlink", "unlink", "truncate", "creat"), 0),
    **dict.fromkeys(("openat", "newfstatat", "statx", "faccessat", "faccessat2"), 1),
    **dict.fromkeys(("mkdirat", "unlinkat", "renameat", "renameat2", "linkat"), 1),
}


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
    state: bytes  # _STATE, and then the top of the stack
    address: int = 0  # these four once its access has been made
    size: int = 0
    value: int = 0
    verb: str = ""


class Deed(NamedTuple):
    words: str
    file: str | None
    line: int | None
    is_routine: bool  # worth telling only if the thread is switched out there
    is_inner: bool  # an access with no line of the user's, or a library's to unnamed memory


def deed_at(point: Point, mappings: list[Mapping], modules: Modules) -> Deed:
    *values, first, second = _STATE.unpack_from(point.state)
    registers, memory = (
        dict(zip((*GENERAL, "rip"), values, strict=True)),
        point.state[_STATE.size :],
    )
    stack = Stack(mappings, [(registers["rsp"], memory)], modules)
    calls = list(stack.calls(registers))
    if len(calls) == 1 and point.kind == Kind.CALL and len(memory) >= 8:
        # glibc's clone has no unwind table at its system call, and no frame either.
        caller = int.from_bytes(memory[:8], "little")
        calls += stack.calls(registers | {"rip": caller - 1, "rsp": registers["rsp"] + 8})
    file, line = users_place(calls)
    function, name = _function(calls, has_line=bool(file)), call_name(point.call)
    within = f" in {function[:_LONGEST_NAME]}" if function else ""

    if point.kind == Kind.SITE and point.verb:
        variable = _variable(point.address, mappings, modules)
        joint = ", now" if point.verb == "updates" else " ="
        value = f"{joint} {_value(point)}" if point.size <= 8 else ""
        words = f"{point.verb} {variable or hex(point.address)}{value}{within}"
        is_bookkeeping = not is_users(calls[0].path) and not function  # as at a thread's end
        is_inner = not file or bool(function and not variable and not _LOCKING.search(function))
        return Deed(words, file, line, is_bookkeeping, is_inner)
    if point.kind != Kind.CALL:
        return Deed(f"goes on{within}", file, line, True, False)
    if name == "futex":
        variable = _variable(registers["rdi"], mappings, modules) or hex(registers["rdi"])
        waits = registers["rsi"] & _FUTEX_COMMAND in _FUTEX_WAITS
        words = f"waits on {variable}" if waits else f"wakes whoever waits on {variable}"
    elif name in _PATHS:
        path = (first, second)[_PATHS[name]].partition(b"\0")[0].decode(errors="replace")
        words = f"calls {name} on {path!r}" if path else f"calls {name}"
    elif name == "write":
        text = second[: min(registers["rdx"], _LONGEST_TEXT)].decode(errors="replace")
        more = "..." * (registers["rdx"] > _LONGEST_TEXT)
        words = f"writes {text!r}{more} to descriptor {registers['rdi']}"
    elif name == "read":
        words = f"reads from descriptor {registers['rdi']}"
    else:
        words = _CALLS.get(name, f"calls {name}")
    is_obvious = not function or name.startswith(function)
    return Deed(words + within * (not is_obvious), file, line, name in _ROUTINE_CALLS, False)


def _variable(address: int, mappings: list[Mapping], modules: Modules) -> str | None:
    for mapping in mappings:
        is_start = is_users(mapping.path) and not mapping.offset and mapping.start <= address
        module = modules(mapping.path) if is_start else None
        base = module.address_of(0) if module else None
        if (
            module
            and base is not None
            and (name := module.variable(address - mapping.start + base))
        ):
            return name[:_LONGEST_NAME]
    return None


def _function(calls: list[Call], *, has_line: bool) -> str | None:
    """The library's function that the program called, or for want of a line the program's own."""
    own = next((at for at, call in enumerate(calls) if is_users(call.path)), None)
    if own is None or (has_line and not own):
        return None
    call = calls[own - has_line]
    return call.module.function(call.address) if call.module and call.address else None


def _value(point: Point) -> str:
    """The type is not known, so small numbers are taken as signed and large ones as bits."""
    bits = 8 * point.size
    signed = point.value - (point.value >> bits - 1 << bits)
    return str(signed) if abs(signed) < 1 << 22 else f"{point.value:#x}"
