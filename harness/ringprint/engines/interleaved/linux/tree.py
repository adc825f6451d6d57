"""The host's files that a command takes along, and where each goes in the guest.

A path here is absolute, or else relative to the scenario's folder, and the difference is kept:
files that were only ever reached from that folder can move with it.
"""

import os
import posixpath
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ringprint.base.errors import BadInput
from ringprint.recording import archive
from ringprint.recording.archive import Entry, EntryKind

GUEST_FOLDER = "/scenario"
_MAX_LINKS = 40  # in one path, as in Linux
_OWN_ENTRIES = 1024  # room in an archive for what is not a file of the host's
_OWN_BYTES = 4 << 20


class _Step(NamedTuple):
    path: str  # with no link in it, but perhaps at its end
    status: os.stat_result
    target: str = ""


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _is_kernels(path: str) -> bool:
    """Whether the guest's kernel makes its own."""
    is_virtual = path.startswith(("/proc/", "/sys/", "/dev/")) or path in ("/proc", "/sys")
    return is_virtual and not is_within(path, "/dev/shm")


class Tree:
    def __init__(self, folder: Path) -> None:
        self.folder = str(folder.resolve())
        self._steps: dict[str, _Step] = {}
        self._walked: set[str] = set()
        self._bytes = _OWN_BYTES

    def on_host(self, path: str) -> Path:
        return Path(self.folder, path)

    def add(self, path: str) -> str:
        """Adds a file or an empty folder, and every link on the way. Returns its real path.

        Raises OSError if it is not there.
        """
        steps = list(self._follow(path))
        for step in steps:
            self._keep(step)
        return steps[-1].path

    def add_if_there(self, path: str) -> str | None:
        return self.add(path) if self.on_host(path).exists() else None

    def add_contents(self, folder: str, skips: Callable[[str], bool]) -> Iterator[str]:
        """Adds all below a folder that has been added, and yields the real path of each file.

        Links are followed. `skips` sees each path, with "/" after a folder's.
        """
        waiting = [folder]
        while waiting:
            if (folder := waiting.pop()) in self._walked:
                continue
            self._walked.add(folder)
            for name in sorted(os.listdir(self.on_host(folder))):  # noqa: PTH208
                step = self._step(posixpath.normpath(posixpath.join(folder, name)))
                is_folder = stat.S_ISDIR(step.status.st_mode)
                if skips(step.path + "/" * is_folder) or _is_kernels(self._absolute(step.path)):
                    continue
                self._keep(step)
                if step.target:
                    try:
                        step = self._steps.get(self.add(step.path), step)
                    except OSError:  # it dangles in the guest as it does here
                        continue
                if stat.S_ISDIR(step.status.st_mode):
                    waiting.append(step.path)
                elif stat.S_ISREG(step.status.st_mode):
                    yield step.path

    def reserve(self, size: int, what: str) -> None:
        self._bytes += size
        if self._bytes > archive.MAX_BYTES:
            raise BadInput(
                f"With {what}, the command's files come to more than the limit of "
                f"{archive.MAX_BYTES >> 30} GiB. Include less, or strip the largest programs."
            )

    def paths(self) -> list[str]:
        return list(self._steps)

    def working_folder(self, settings: str) -> str:
        """Where the scenario's folder goes.

        It moves to GUEST_FOLDER, so that a run is the same in any checkout, unless a file or one
        of the `settings` refers to it by its absolute path.
        """
        relative = [self._absolute(path) for path in self._steps if not path.startswith("/")]
        top = posixpath.commonpath([self.folder, *relative])
        is_pinned = top in settings or any(
            is_within(path, top) or is_within(path, GUEST_FOLDER) for path in self._steps
        )
        if is_pinned or top == "/":
            return self.folder
        return GUEST_FOLDER + self.folder.removeprefix(top)

    def entries(self, working_folder: str) -> dict[str, Entry]:
        """Everything, read from the host, by its path in the guest."""
        entries = {}
        for path, status, target in self._steps.values():
            place = posixpath.normpath(posixpath.join(working_folder, path))
            if target:
                entries[place] = Entry(EntryKind.LINK, place, os.fsencode(target))
            elif stat.S_ISDIR(status.st_mode):
                entries[place] = Entry(EntryKind.FOLDER, place)
            elif (data := self._read(path, status)) is not None:
                kind = EntryKind.EXECUTABLE_FILE if status.st_mode & 0o111 else EntryKind.FILE
                entries[place] = Entry(kind, place, data)
        return entries

    def _read(self, path: str, status: os.stat_result) -> bytes | None:
        file = self.on_host(path)
        with file.open("rb") as opened:
            data = opened.read(status.st_size + 1)
        if len(data) != status.st_size:
            raise BadInput(f"{file} changed while it was being read. Try again when it is whole.")
        return _dated_for_guest(file, data) if file.parent.name == "__pycache__" else data

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, path))

    def _step(self, path: str) -> _Step:
        if known := self._steps.get(path):
            return known
        status = os.lstat(where := self._absolute(path))
        is_link = stat.S_ISLNK(status.st_mode)
        return _Step(path, status, os.readlink(where) if is_link else "")  # noqa: PTH115

    def _follow(self, path: str) -> Iterator[_Step]:
        """Each folder and link that Linux would look at, and last what the path names."""
        self.on_host(path).stat()  # raises what Linux would, also for a loop
        names, here, links = _names(path), ".", 0
        while names and links <= _MAX_LINKS:
            there = posixpath.normpath(posixpath.join(here, names.pop()))
            if _is_kernels(self._absolute(there)):
                raise OSError(0, "the guest has its own /proc, /sys and /dev", path)
            yield (step := self._step(there))
            if step.target:
                names += _names(step.target)
                links += 1
            else:
                here = there

    def _keep(self, step: _Step) -> None:
        mode = step.status.st_mode
        is_storable = stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)
        if step.path in self._steps or not is_storable:
            return
        self._steps[step.path] = step
        where = self._absolute(step.path)
        size = 0 if stat.S_ISDIR(mode) else step.status.st_size
        self.reserve(archive.stored_size(GUEST_FOLDER + where, size), where)
        if len(self._steps) > archive.MAX_ENTRIES - _OWN_ENTRIES:
            raise BadInput(
                f"With {where}, the command has more than the limit of about "
                f"{archive.MAX_ENTRIES:,} files. Include less."
            )


def _names(path: str) -> list[str]:
    """The parts of a path, from the last to the first, which is "/" if it is absolute."""
    return [*reversed([name or "." for name in path.split("/")]), "/" if path[:1] == "/" else "."]


def _dated_for_guest(file: Path, bytecode: bytes) -> bytes | None:
    """Python's bytecode names its source's time, which is another in the guest. None if stale."""
    flags, time = slice(4, 8), slice(8, 12)
    if file.suffix != ".pyc" or bytecode[flags] != bytes(4):  # it names a hash instead
        return bytecode
    source = file.parent.parent / f"{file.name.partition('.')[0]}.py"
    if not source.is_file() or bytecode[time] != _time_field(source.stat().st_mtime):
        return None
    return bytecode[: time.start] + _time_field(archive.FILE_TIME) + bytecode[time.stop :]


def _time_field(seconds: float) -> bytes:
    return (int(seconds) & 0xFFFFFFFF).to_bytes(4, "little")
