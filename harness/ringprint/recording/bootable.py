"""What a recording and a kit both hold: all that a replay is given."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ringprint.recording.context import Context, ImagePart
from ringprint.recording.layout import Lane
from ringprint.recording.manifest import KERNEL, PROGRAM, binary_files, image_file
from ringprint.recording.stream import Stream

Streams = Sequence[Mapping[Lane, Stream]]  # by CPU


class Bootable(ABC):
    path: Path
    attached: Mapping[str, bytes]
    streams: Streams

    @property
    @abstractmethod
    def context(self) -> Context: ...

    @property
    def kernel(self) -> bytes:
        """Empty for an image that is only a disk."""
        return self.image.get("kernel", b"") if self.context.image else self.attached[KERNEL]

    @property
    def program(self) -> bytes:
        """Empty for an image."""
        return self.attached.get(PROGRAM, b"")

    @property
    def image(self) -> dict[ImagePart, bytes]:
        """An image's files. A program's recording has none."""
        parts = self.context.image.parts if self.context.image else ()
        return {part: self.attached[image_file(part)] for part in parts}

    @property
    def binaries(self) -> dict[str, bytes]:
        """All that boots, by the names of its files."""
        return {name: self.attached[name] for name in binary_files(self.context)}

    def chunks(self, cpu: int, lane: Lane) -> Iterator[bytes]:
        """A stream's bytes, in pieces of at most about a megabyte."""
        return (frame.tobytes() for frame in self.streams[cpu][lane].frames())

    @property
    def sources(self) -> dict[str, bytes]:
        """By the names that the program's DWARF gives them."""
        return {}
