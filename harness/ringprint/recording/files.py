"""What a program that was started directly did with files: which it named, and which it left."""

import io
import itertools
import os
import posixpath
import re
import struct
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from ringprint.recording.events import SyscallEntry, syscall_entries
from ringprint.recording.layout import FILES_CHANNEL, LINUX_CALLS, Lane, Syscall
from ringprint.recording.recording import Recording

_ENTRY = struct.Struct("<QQHHHH")  # struct left_file of guest/calls/leavings.c
_NO_ORIGIN = (1 << 64) - 1
_IS_FOLDER = 0o40000
_LIST, _OPEN_AT = LINUX_CALLS + 217, LINUX_CALLS + 257
_FREQUENT = [LINUX_CALLS + number for number in (7, 17, 18, 202)]  # poll, pread, pwrite, futex
_CREATES, _IS_EXCLUSIVE, _TRUNCATES = 0o100, 0o200, 0o1000


class Named(NamedTuple):
    name: str  # absolute
    use: Literal["look", "list", "replace"]


class Left(NamedTuple):
    mode: int
    data: bytes
    origin: str | None  # the given file whose bytes it has, in place of `data`


def paths_named(recording: Recording) -> list[Named]:
    assert recording.context.direct
    found = {}
    for call in _calls(recording, Syscall.OPEN):
        flags = call.arguments[2] if call.number in (Syscall.OPEN, _OPEN_AT) else 0
        is_new = flags & (_CREATES | _IS_EXCLUSIVE | _TRUNCATES) == _CREATES | _TRUNCATES
        texts = [asked.text for asked in call.asked if asked.is_file] if call.asked else [call.text]
        for text in texts:
            whole = posixpath.join(recording.context.direct.folder, os.fsdecode(text))
            for climb in re.finditer(r"/\.\.(?=/|$)", whole):  # the way out of a folder needs it
                found[Named(_plain(whole[: climb.start()]), "look")] = True
            name = _plain(whole)
            if call.number == _LIST:
                found[Named(name, "list")] = True
            elif text and Named(name, "replace") not in found:
                found[Named(name, "replace" if is_new else "look")] = True
    return list(found)


def _plain(name: str) -> str:
    return "/" + posixpath.normpath(f"/{name}").lstrip("/")


def reads_stdin(recording: Recording) -> bool:
    return any(
        [asked.text for asked in call.asked if not asked.is_file] == [b"stdin"]
        or (call.number == Syscall.READ and not call.asked and call.arguments[0] == 0)
        for call in _calls(recording, Syscall.READ)
    )


def files_left(recording: Recording) -> dict[str, Left]:
    """By absolute name, which for a folder ends with a slash. Empty if it never named a file."""
    context = recording.context
    starts = itertools.accumulate((file.size for file in context.files), initial=context.stdin.size)
    origins = {at: file.name for at, file in zip(starts, context.files, strict=False) if file.size}
    stream = io.BytesIO(b"".join(recording.output(FILES_CHANNEL)))
    folders, found = ["/"], {}
    while head := stream.read(_ENTRY.size):
        size, origin, mode, depth, length, _ = _ENTRY.unpack(head)
        name = folders[depth] + os.fsdecode(stream.read(length))
        if mode & _IS_FOLDER:
            folders[depth + 1 :] = [name := f"{name}/"]
        is_given = origin != _NO_ORIGIN
        found[name] = Left(mode, stream.read(0 if is_given else size), origins.get(origin))
    return found


def _calls(recording: Recording, own: Syscall) -> Iterator[SyscallEntry]:
    """Those of one number of the kernel's own, and all of Linux's that may name a file."""
    timed: list[tuple[int, SyscallEntry]] = []
    for cpu, lanes in enumerate(recording.streams):
        stream = lanes[Lane.SYSCALL]
        for frame in stream.frames():
            numbers = frame["number"]
            is_of_linux = (numbers >= LINUX_CALLS) & ~np.isin(numbers, _FREQUENT)
            if len(events := frame["event"][(numbers == int(own)) | is_of_linux]):
                rows = stream.of_events(int(events[0]), int(events[-1]) + 1)
                calls = syscall_entries(rows[np.isin(rows["event"], events)])
                timed += zip(recording.lamports(cpu, events), calls.values(), strict=True)
    return (call for _, call in sorted(timed, key=lambda each: each[0]))
