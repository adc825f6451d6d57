"""Puts one point of a command's thread into words, with the user's line."""

import errno
import re
from collections.abc import Collection
from typing import NamedTuple

from ringprint.elf.data import LOCK, Datum, untyped
from ringprint.elf.unwind import Call, Mapping, Stack
from ringprint.engines.interleaved.search.notes import Kind, Point
from ringprint.engines.interleaved.search.strategies import RUN_TIME
from ringprint.recording.ending import Modules, is_users, users_place
from ringprint.recording.slices import call_name

Frames = tuple[tuple[str | None, str | None, int | None], ...]

_LONGEST_NAME, _LONGEST_TEXT = 60, 24
_FUTEX_COMMAND, _FUTEX_WAITS = 0x7F, (0, 6, 9, 11, 13)
_FUTEX_JOIN = 0x109  # as glibc waits on the word that holds a thread's ID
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
_ABORTING = ("__assert_fail", "abort")  # which the ending tells of
_ROUTINE_CALLS = ("close", "fcntl", "dup2", "munmap", "ioctl", "lseek", "fstat", "arch_prctl")
_SCHEDULING_CALLS = ("futex", "nanosleep", "sched_yield", "tgkill", "epoll_pwait")
_ON_DESCRIPTORS = ("flock", "fsync", "fdatasync", "ftruncate", "pread64", "pwrite64", "getdents64")
# Which argument is a path.
_PATHS = {
    **dict.fromkeys(("open", "stat", "lstat", "access", "execve", "mkdir", "rmdir"), 0),
    **dict.fromkeys(("rename", "link", "symlink", "unlink", "truncate", "creat"), 0),
    **dict.fromkeys(("openat", "newfstatat", "statx", "faccessat", "faccessat2"), 1),
    **dict.fromkeys(("mkdirat", "unlinkat", "renameat", "renameat2", "linkat"), 1),
}


class Deed(NamedTuple):
    words: str
    calls: list[Call]
    file: str | None
    line: int | None
    operation: str | None = None
    is_routine: bool = False  # worth telling only if the thread is switched out there
    is_inner: bool = False  # a library's or a run-time's own business
    variable: str | None = None
    value: str | None = None
    sequel: str = ""  # how it went, which a thread that is switched out before it cannot know
    intent: str = ""  # `words` without the value, if that depends on who runs first

    @property
    def frames(self) -> Frames:
        return tuple((_name(call), *users_place([call])) for call in self.calls)


def deed_at(point: Point, mappings: list[Mapping], modules: Modules, tids: Collection[int]) -> Deed:
    registers, memory = point.registers, point.stack
    stack = Stack(mappings, [(registers["rsp"], memory)], modules)
    calls = list(stack.calls(registers))
    if len(calls) == 1 and point.kind == Kind.CALL and len(memory) >= 8:
        # glibc's clone has no unwind table at its system call, and no frame either.
        caller = int.from_bytes(memory[:8], "little")
        calls += stack.calls(registers | {"rip": caller - 1, "rsp": registers["rsp"] + 8})
    file, line = users_place(calls)
    function = _function(calls, has_line=bool(file)) or ""
    within = f" in {function[:_LONGEST_NAME]}" if function else ""
    deed = Deed(f"goes on{within}", calls, file, line, is_routine=True)

    if point.kind == Kind.SITE and point.verb:
        is_lock = bool(_LOCKING.search(function))
        datum = _datum(point.address, point.size, mappings, modules)
        variable = datum.name[:_LONGEST_NAME] if datum else hex(point.address)
        show = datum.show if datum else untyped
        value = show(point.value, point.size) if point.size <= 8 else None
        joint = ", now" if point.verb == "updates" else " ="
        words = f"{point.verb} {variable}{f'{joint} {value}' if value else ''}{within}"
        is_bookkeeping = not is_users(calls[0].path) and not function  # as at a thread's end
        is_named = bool(datum and not RUN_TIME.match(datum.name))
        is_own = is_lock or is_named or bool(users_place(calls[:1])[0])
        kinds = point.verb[:-1], is_bookkeeping, not is_own
        intent = "" if point.verb == "writes" else f"{point.verb} {variable}{within}"
        return Deed(words, calls, file, line, *kinds, variable, value, intent=intent)
    if point.kind != Kind.CALL:
        return deed
    name = call_name(point.call)
    words, sequel = _call(name, point, mappings, modules)
    if name == "futex" and registers["rsi"] == _FUTEX_JOIN and registers["rdx"] in tids:
        words, function = f"waits for thread {registers['rdx']} to end", ""
    is_obvious = function in ("", "_start") or name.startswith(function.lstrip("_"))
    return deed._replace(
        words=words + within * (not is_obvious),
        operation=f"{name}_call" if name in ("read", "write") else name,
        is_routine=name in _ROUTINE_CALLS or function in _ABORTING,
        is_inner=not file and name in _SCHEDULING_CALLS,
        sequel=sequel,
    )


def _call(name: str, point: Point, mappings: list[Mapping], modules: Modules) -> tuple[str, str]:
    """What it does, and how that went."""
    registers, result = point.registers, point.result
    first = registers["rdi"]
    error = errno.errorcode.get(-result) if result else None
    sequel = f", which fails with {error}" if error else ""
    file = repr(point.file) if point.file else f"descriptor {first}"
    if name == "futex":
        datum = _datum(first, LOCK, mappings, modules)
        variable = datum.name[:_LONGEST_NAME] if datum else hex(first)
        waits = registers["rsi"] & _FUTEX_COMMAND in _FUTEX_WAITS
        return f"waits on {variable}" if waits else f"wakes whoever waits on {variable}", ""
    if name in _PATHS and (path := point.path(_PATHS[name])):
        return f"calls {name} on {path!r}", sequel
    if name in ("write", "sendto"):
        is_known = result is not None and not error
        text = _text(point, registers["rdx"]) if is_known else f"{registers['rdx']} bytes"
        return f"writes {text} to {file}", sequel
    if name in ("read", "recvfrom"):
        if result is not None and result >= 0:
            sequel = f", and gets {_text(point, result) if result else 'nothing'}"
        return f"reads from {file}", sequel
    if name in _CALLS:
        return _CALLS[name], ""
    return f"calls {name}" + f" on {file}" * (name in _ON_DESCRIPTORS), sequel


def _text(point: Point, size: int) -> str:
    text = point.texts[1][: min(size, _LONGEST_TEXT)].decode(errors="replace")
    return repr(text) + "..." * (size > _LONGEST_TEXT)


def _datum(address: int, size: int, mappings: list[Mapping], modules: Modules) -> Datum | None:
    for mapping in mappings:
        is_start = is_users(mapping.path) and not mapping.offset and mapping.start <= address
        module = modules(mapping.path) if is_start else None
        base = module.address_of(0) if module else None
        if (
            module
            and base is not None
            and (datum := module.datum(address - mapping.start + base, size))
        ):
            return datum
    return None


def _function(calls: list[Call], *, has_line: bool) -> str | None:
    """The library's function that the program called, or for want of a line the program's own."""
    own = next((at for at, call in enumerate(calls) if is_users(call.path)), None)
    if own is None or has_line:
        return _name(calls[own - 1]) if own else None
    names = (_name(call) for call in calls if is_users(call.path))
    return next((name for name in names if name and not RUN_TIME.match(name)), None)


def _name(call: Call) -> str | None:
    return call.module.function(call.address) if call.module and call.address else None
