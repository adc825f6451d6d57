"""A Linux command with all its files, as a recording stores it.

An archive is one Zstandard frame. It holds the list of entries that the launcher reads, which
guest/launcher/protocol.h defines. It may be a stranger's, and is never unpacked on the host.
"""

import os
import struct
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

import zstandard

from ringprint.base.errors import BadEvidence

MAX_BYTES = 1 << 30
MAX_ENTRIES = 200_000
MAX_PATH_BYTES = 4095
FILE_TIME = 946_684_800  # when every file in the guest was last changed

_HEADER = struct.Struct("<IIQ")
_PAGE = 4096
_INODE_BYTES = 1024  # about what the guest's kernel keeps for each name


class EntryKind(IntEnum):
    FOLDER = 1
    FILE = 2
    EXECUTABLE_FILE = 3
    LINK = 4
    STDIN = 5
    WORKING_FOLDER = 6
    ARGUMENTS = 7
    ENVIRONMENT = 8
    PROGRAM = 9


class Entry(NamedTuple):
    kind: EntryKind
    path: str = ""
    data: bytes | memoryview = b""


def stored_size(path: str, data_size: int) -> int:
    """What an entry counts towards MAX_BYTES."""
    return _HEADER.size + len(os.fsencode(path)) + data_size


def join_strings(strings: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(string) + b"\0" for string in strings)


def pack(entries: Iterable[Entry]) -> bytes:
    parts: list[bytes | memoryview] = []
    for kind, path, data in entries:
        name = os.fsencode(path)
        parts += [_HEADER.pack(kind, len(name), len(data)), name, data]
    return zstandard.ZstdCompressor(level=1).compress(b"".join(parts))


class Archive:
    """Raises BadEvidence unless `stored` is a whole archive within the limits."""

    def __init__(self, stored: bytes) -> None:
        try:
            # The library allocates the declared size, and fails if the content is longer.
            if not 0 < zstandard.frame_content_size(stored) <= MAX_BYTES:
                raise ValueError("it declares an impossible size")
            # What the launcher reads. Unlike `stored`, it is the same with any Zstandard library.
            self.content = zstandard.ZstdDecompressor().decompress(stored, allow_extra_data=False)
            self.entries = list(_entries(memoryview(self.content)))
        except (ValueError, struct.error, zstandard.ZstdError) as error:
            raise BadEvidence(f"The archive of the command's files is damaged: {error}.") from None
        self._last = {entry.kind: entry for entry in self.entries}
        kinds = (EntryKind.FILE, EntryKind.EXECUTABLE_FILE)
        self.files = {path: data for kind, path, data in self.entries if kind in kinds}

    @property
    def program(self) -> str:
        return self._one(EntryKind.PROGRAM).path

    @property
    def working_folder(self) -> str:
        return self._one(EntryKind.WORKING_FOLDER).path

    @property
    def argv(self) -> list[str]:
        return self._strings(EntryKind.ARGUMENTS)

    @property
    def env(self) -> dict[str, str]:
        pairs = (each.partition("=") for each in self._strings(EntryKind.ENVIRONMENT))
        return {name: value for name, _, value in pairs}

    @property
    def stdin(self) -> bytes:
        return bytes(self._one(EntryKind.STDIN).data)

    @property
    def memory(self) -> int:
        """About how many bytes of the guest's RAM the files take up."""
        return sum(len(data) + -len(data) % _PAGE + _INODE_BYTES for _, _, data in self.entries)

    def _one(self, kind: EntryKind) -> Entry:
        return self._last.get(kind, Entry(kind))

    def _strings(self, kind: EntryKind) -> list[str]:
        return os.fsdecode(bytes(self._one(kind).data)).split("\0")[:-1]


def _entries(content: memoryview) -> Iterator[Entry]:
    at = 0
    for _ in range(MAX_ENTRIES):
        kind, path_size, data_size = _HEADER.unpack_from(content, at)
        path_at = at + _HEADER.size
        data_at = path_at + path_size
        at = data_at + data_size
        if path_size > MAX_PATH_BYTES or at > len(content):
            raise ValueError("an entry is too long")
        path = os.fsdecode(bytes(content[path_at:data_at]))
        yield Entry(EntryKind(kind), path, content[data_at:at])
        if kind == EntryKind.PROGRAM:
            if at < len(content):
                raise ValueError("it goes on after its last entry")
            return
    raise ValueError("it has too many entries")
