"""One CPU's entries in one lane: their file, their tree, and random access to them."""

import struct
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from blake3 import blake3

from ringprint.base.errors import BadEvidence
from ringprint.base.files import open_regular
from ringprint.recording import codec, layout
from ringprint.recording.contents import Contents
from ringprint.recording.fingerprint import Hash, Tree
from ringprint.recording.layout import BLOCK_ENTRIES, COMPONENTS, DENSE, Entries, Lane
from ringprint.recording.manifest import StoredFile, stream_file

FRAME_BYTES_OF_INPUT = 1 << 18
FRAME_ENTRIES = 16 * BLOCK_ENTRIES
_HEADER = struct.Struct("<4sHH")
_LENGTH = struct.Struct("<I")


class Stream:
    """Starts empty, and learns its frames as they are written or checked."""

    def __init__(
        self, folder: Path, cpu: int, lane: Lane, cpus: int, hash_: Hash, contents: Contents
    ) -> None:
        self.folder, self.cpu, self.lane = folder, cpu, lane
        self.is_absent = lane in contents.absent
        self.name = stream_file(cpu, lane)
        self.type = contents.entry_type(lane, cpus)
        self.frame_entries = FRAME_BYTES_OF_INPUT if lane == Lane.INPUT else FRAME_ENTRIES
        self.tree = Tree(hash_)  # stays empty outside the fingerprint
        self.entries = 0
        self.lock_events = self.handoffs = 0
        self._offsets = array("Q", [_HEADER.size])  # of each frame, and of the file's end
        self._last_events = array("Q")  # by frame, in lanes whose entries name their event
        self._cached: tuple[int, Entries] | None = None

    def header(self) -> bytes:
        return _HEADER.pack(b"RPS1", self.lane, self.cpu)

    @property
    def frame_count(self) -> int:
        return len(self._offsets) - 1

    def absorb(self, data: memoryview) -> None:
        """Hashes and counts the entries of the next frame."""
        rows = np.frombuffer(data, self.type)
        self.entries += len(rows)
        if self.lane not in COMPONENTS:
            return
        size = BLOCK_ENTRIES * self.type.itemsize
        for start in range(0, len(data), size):
            self.tree.append(data[start : start + size])
        if self.lane not in DENSE:
            self._last_events.append(int(rows["event"][-1]))
        if self.lane == Lane.LOCK:
            taken, before = layout.acquisitions(rows), rows["other"]
            self.lock_events += int(np.count_nonzero(taken | layout.releases(rows)))
            moved = taken & (before != layout.NONE) & (before != self.cpu)
            self.handoffs += int(np.count_nonzero(moved))

    def place(self, stored: bytes) -> bytes:
        """Notes where the next frame lies, and returns it as the file has it."""
        self._offsets.append(self._offsets[-1] + _LENGTH.size + len(stored))
        return _LENGTH.pack(len(stored)) + stored

    def check(self, entries: int, expected: StoredFile, after_frame: Callable[[], None]) -> None:
        """Reads the whole file, one frame at a time. Raises ValueError at the first flaw."""
        with open_regular(self.folder / self.name) as file:
            if file.read(_HEADER.size) != self.header():
                raise ValueError("its header is wrong")
            digest = blake3(self.header())
            while self.entries < entries:
                count = min(self.frame_entries, entries - self.entries)
                length = int.from_bytes(file.read(_LENGTH.size), "little")
                if not 0 < length <= codec.stored_limit(count * self.type.itemsize):
                    raise ValueError("a frame is missing or has an impossible length")
                stored = file.read(length)
                if len(stored) != length:
                    raise ValueError("a frame is cut short")
                self.absorb(codec.decode(stored, count, self.type.itemsize))
                digest.update(self.place(stored))
                after_frame()
            if file.read(1) or digest.hexdigest() != expected.blake3:
                raise ValueError("its hash is not the one in the manifest")

    def rehash(self, checked: "Stream") -> None:
        """Becomes the same stream as `checked`, under this one's hash function."""
        self.folder, self._offsets = checked.folder, checked._offsets
        for frame in checked.frames():
            self.absorb(frame.view("u1").data)

    def stored(self, frame: int) -> bytes:
        start, end = self._offsets[frame] + _LENGTH.size, self._offsets[frame + 1]
        try:
            with open_regular(self.folder / self.name) as file:
                file.seek(start)
                return file.read(end - start)
        except (OSError, ValueError):
            raise self._changed() from None

    def frame(self, frame: int) -> Entries:
        if self._cached is None or self._cached[0] != frame:
            count = min(self.frame_entries, self.entries - frame * self.frame_entries)
            try:
                data = codec.decode(self.stored(frame), count, self.type.itemsize)
            except ValueError:
                raise self._changed() from None
            self._cached = frame, np.frombuffer(data, self.type)
        return self._cached[1]

    def frames(self) -> Iterator[Entries]:
        return map(self.frame, range(self.frame_count))

    def rows(self, start: int, stop: int) -> Entries:
        """Those entries in the range that exist."""
        pieces = []
        while start < min(stop, self.entries):
            frame, offset = divmod(start, self.frame_entries)
            pieces.append(self.frame(frame)[offset : offset + stop - start])
            start += len(pieces[-1])
        return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, self.type), *pieces])

    def block(self, block: int) -> Entries:
        return self.rows(block * BLOCK_ENTRIES, (block + 1) * BLOCK_ENTRIES)

    def common_entries(self, other: "Stream") -> int:
        """How many entries both start with. It reads one block of each."""
        block = self.tree.common_leaves(other.tree)
        if block == len(self.tree) == len(other.tree):
            return self.entries
        own, others = self.block(block), other.block(block)
        count = min(len(own), len(others)) if self.type == other.type else 0
        unequal = np.flatnonzero(own[:count] != others[:count] if count else [])
        return block * BLOCK_ENTRIES + (int(unequal[0]) if len(unequal) else count)

    def position(self, event: int) -> int:
        """The index of the first entry that belongs to this event or to a later one."""
        if self.lane in DENSE:
            return min(event, self.entries)
        frame = bisect_left(self._last_events, event)
        if frame == self.frame_count:
            return self.entries
        return frame * self.frame_entries + bisect_left(self.frame(frame)["event"], event)

    def of_events(self, start: int, stop: int) -> Entries:
        """The entries of a range of events."""
        return self.rows(self.position(start), self.position(stop))

    def _changed(self) -> BadEvidence:
        return BadEvidence(
            f"{self.folder / self.name} changed while it was being read. "
            "Wait until whatever writes to it has finished."
        )


class StreamWriter:
    """Cuts a stream into frames as its bytes arrive."""

    def __init__(self, stream: Stream, original: Stream | None) -> None:
        self.stream = stream
        self._original = original
        # One buffer serves every frame, since fresh memory costs more than hashing it does.
        self._frame = np.empty(stream.frame_entries * stream.type.itemsize, "u1").data
        self._filled = 0
        self._digest = blake3()
        self._size = 0

    def append(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            piece = rest[: len(self._frame) - self._filled]
            self._frame[self._filled : self._filled + len(piece)] = piece
            self._filled += len(piece)
            rest = rest[len(piece) :]
            if self._filled == len(self._frame):
                self._flush()

    def copy_original(self) -> None:
        """Takes over the original's stream whole, for the lanes that a replay only reads."""
        if self._original is not None and not self._size and not self._filled:
            for frame in range(self._original.frame_count):
                self._write(self._original.stored(frame))
            self.stream.entries = self._original.entries

    def finish(self) -> StoredFile | None:
        """None for an empty stream, which has no file."""
        if self._filled:
            self._flush()
        return StoredFile(size=self._size, blake3=self._digest.hexdigest()) if self._size else None

    def _flush(self) -> None:
        data, self._filled = self._frame[: self._filled], 0
        self.stream.absorb(data)
        self._write(self._reusable() or codec.encode(data, self.stream.type.itemsize))

    def _reusable(self) -> bytes | None:
        """A replay that matches so far has nothing to compress: the original did that."""
        if self._original is None or self.stream.lane not in COMPONENTS:
            return None
        frame, blocks = self.stream.frame_count, FRAME_ENTRIES // BLOCK_ENTRIES
        span = frame * blocks, (frame + 1) * blocks
        same = self.stream.tree.leaves(*span) == self._original.tree.leaves(*span)
        return self._original.stored(frame) if same else None

    def _write(self, stored: bytes) -> None:
        data = (b"" if self._size else self.stream.header()) + self.stream.place(stored)
        with (self.stream.folder / self.stream.name).open("ab") as file:
            file.write(data)
        self._digest.update(data)
        self._size += len(data)
