"""The memory of a Linux process, with the files that were loaded into it.

The files may be a stranger's, and the process may have overwritten anything. What cannot be made
sense of is simply not known.
"""

import io
import posixpath
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count, islice, takewhile
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from ringprint.debug.paging import Space
from ringprint.elf.kernels import is_elf
from ringprint.elf.unwind import Mapping
from ringprint.recording.archive import Archive, EntryKind
from ringprint.recording.contents import PAGE

_AT_PHDR, _AT_PHNUM, _AT_BASE, _AT_ENTRY = 3, 5, 7, 9
_LOAD, _DYNAMIC, _INTERPRETER, _TLS = 1, 2, 3, 7
_DT_DEBUG = 21
_START_UP_BYTES = 48
_MOST_WORDS, _MOST_LIBRARIES, _MOST_SEGMENTS, _MOST_LINKS = 1 << 19, 1024, 64, 40
_HEADER, _SEGMENT = struct.Struct("<24xQQ16xH"), struct.Struct("<IIQQ8xQQQ")


class _Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    size: int
    alignment: int


class Binary:
    """An executable or a library in the command's archive."""

    def __init__(self, path: str, data: bytes | memoryview) -> None:
        self.path, self.data = path, data
        self.entry, self.table_offset, number = _HEADER.unpack_from(data)
        offsets = islice(count(self.table_offset, _SEGMENT.size), min(number, _MOST_SEGMENTS))
        self.segments = [_Segment._make(_SEGMENT.unpack_from(data, at)) for at in offsets]

    def of_type(self, type_: int) -> list[_Segment]:
        return [segment for segment in self.segments if segment.type == type_]

    @property
    def base(self) -> int:
        """The address of its first byte, before it is moved."""
        return next((each.address - each.offset for each in self.of_type(_LOAD)), 0)

    @cached_property
    def errno_offset(self) -> int | None:
        """Among its thread-local variables, as glibc has it."""
        with suppress(Exception):
            elf: Any = ELFFile(io.BytesIO(self.data))
            table = elf.get_section_by_name(".dynsym") or elf.get_section_by_name(".symtab")
            name = table.stringtable.data().index(b"errno\0")  # so that most files cost nothing
            for symbol in table.get_symbol_by_name("errno") if name else ():
                if symbol["st_info"]["type"] == "STT_TLS" and symbol["st_shndx"] != "SHN_UNDEF":
                    return int(symbol["st_value"])
        return None


class Binaries:
    """All in a command's archive."""

    def __init__(self, archive: Archive) -> None:
        self._folder = archive.working_folder
        self.by_path: dict[str, Binary] = {}
        for path, data in archive.files.items():
            with suppress(struct.error, OverflowError):
                if is_elf(bytes(data[:4])):
                    self.by_path[path] = Binary(path, data)
        self.links = {
            path: posixpath.normpath(
                posixpath.join(path, "..", bytes(data).decode(errors="replace"))
            )
            for kind, path, data in archive.entries
            if kind == EntryKind.LINK
        }

    def find(self, path: str) -> Binary | None:
        path = posixpath.normpath(posixpath.join(self._folder, path))
        for _ in range(_MOST_LINKS):
            ends = [at for at, letter in enumerate(f"{path}/") if letter == "/"]
            if (end := next((at for at in ends if path[:at] in self.links), None)) is None:
                break
            path = posixpath.normpath(self.links[path[:end]] + path[end:])
        return self.by_path.get(path)


class Loaded(NamedTuple):
    binary: Binary
    bias: int  # how far it was moved
    link_map: int = 0


class Process:
    """Holds until the guest runs again."""

    def __init__(self, space: Space, binaries: Binaries, auxiliary: dict[int, int]) -> None:
        self._space, self._binaries, self._auxiliary = space, binaries, auxiliary

    def read(self, address: int, size: int) -> bytes:
        """Up to the end of a page. One that was never touched is read from its file."""
        size = min(size, PAGE - address % PAGE)
        return self._space.read(address, size) or _unread(self.loaded, address, size)

    @cached_property
    def executable(self) -> Loaded | None:
        """The file whose entry and headers are where the kernel said that they are."""
        entry, table = (self._auxiliary.get(key, 0) for key in (_AT_ENTRY, _AT_PHDR))
        fitting = [
            Loaded(binary, entry - binary.entry)
            for binary in self._binaries.by_path.values()
            if binary.entry - binary.base - binary.table_offset == entry - table
            and len(binary.segments) == self._auxiliary.get(_AT_PHNUM)
        ]

        def is_same(each: Loaded) -> bool:
            start = self._space.read(each.bias + each.binary.base, PAGE // 4)  # with the build ID
            return start == each.binary.data[: len(start)]

        return max(fitting, key=is_same, default=None)

    @cached_property
    def loaded(self) -> list[Loaded]:
        """The executable, and then the libraries in the loader's order."""
        if not (executable := self.executable):
            return []
        found, link = [executable], self._first_link(executable)
        for _ in range(_MOST_LIBRARIES):
            if not link or not (link := _word(self._space, link + 24)):
                break
            name = _text(self._space, _word(self._space, link + 8))
            if binary := self._binaries.find(name):
                found.append(Loaded(binary, _word(self._space, link), link))
        for segment in executable.binary.of_type(_INTERPRETER):
            path = bytes(executable.binary.data[segment.offset :][:PAGE]).partition(b"\0")[0]
            loader = self._binaries.find(path.decode(errors="replace"))
            if loader and all(each.binary is not loader for each in found):
                found.append(Loaded(loader, self._auxiliary.get(_AT_BASE, 0)))
        return found

    def is_start_up(self, pc: int) -> bool:
        """Whether it lies in `_start`, which the C library adds to a program, stripped or not."""
        return 0 <= pc - self._auxiliary.get(_AT_ENTRY, 0) < _START_UP_BYTES

    def mappings(self) -> list[Mapping]:
        return sorted(
            Mapping(
                start, start + each.size, "r-xp" if each.flags & 1 else "r--p", each.offset, path
            )
            for binary, bias, _ in self.loaded
            for each in binary.of_type(_LOAD)
            for start, path in [(bias + each.address, binary.path)]
        )

    def thread_locals(self, thread_pointer: int, link_map: int) -> int | None:
        """Where a thread has a file's. Those of a library are found as glibc keeps them."""
        having = [each for each in self.loaded if each.binary.of_type(_TLS)]
        links = [each.link_map for each in having]
        if not having or not thread_pointer:
            return None
        if link_map and link_map in links:
            table = _word(self._space, thread_pointer + 8)
            block = _word(self._space, table + 16 * (links.index(link_map) + 1))
            return block if 0 < block < 1 << 47 else None
        if having[0] is not self.executable:
            return None
        segment = having[0].binary.of_type(_TLS)[0]
        return (
            thread_pointer
            - segment.size
            - -(segment.address + segment.size) % (segment.alignment or 1)
        )

    def errno_location(self, thread_pointer: int) -> int | None:
        for binary, _, link_map in sorted(self.loaded, key=lambda e: "libc." not in e.binary.path):
            if binary.of_type(_TLS) and (offset := binary.errno_offset) is not None:
                block = self.thread_locals(thread_pointer, link_map)
                return block and block + offset
        return None

    def _first_link(self, executable: Loaded) -> int:
        for segment in executable.binary.of_type(_DYNAMIC):
            start = executable.bias + segment.address
            for at in range(start, start + min(segment.size, PAGE), 16):
                if _word(self._space, at) == _DT_DEBUG:
                    return _word(self._space, _word(self._space, at + 8) + 8)
        return 0


def auxiliary_vector(space: Space, first_stack: int) -> dict[int, int]:
    """It follows the arguments and the environment, from which `unsetenv` may have taken some."""
    start = first_stack + 8 * (_word(space, first_stack) + 2)
    words: Iterator[int] = (_word(space, start + 8 * n) for n in range(_MOST_WORDS))
    for _ in takewhile(bool, words):
        pass
    vector, key = {}, next(filter(None, islice(words, PAGE)), 0)
    while key:
        vector[key], key = next(words, 0), next(words, 0)
    return vector


def _word(space: Space, address: int) -> int:
    return int.from_bytes(space.read(address % (1 << 64), 8), "little")


def _text(space: Space, address: int) -> str:
    start = space.read(address, PAGE)
    text = start + space.read(address + len(start), PAGE)
    return text.partition(b"\0")[0].decode(errors="replace")


def _unread(loaded: list[Loaded], address: int, size: int) -> bytes:
    for binary, bias, _ in loaded:
        for segment in binary.of_type(_LOAD):
            at = address - bias - segment.address
            if -(segment.address % PAGE) <= at < segment.size:
                stored = max(0, min(size, segment.file_size - at))
                return bytes(binary.data[segment.offset + at :][:stored]).ljust(size, b"\0")
    return b""
