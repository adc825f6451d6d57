"""The guest's memory, which QEMU shares with the harness as a file."""

import errno
import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ringprint.recording.contents import PAGE

Pages: TypeAlias = NDArray[np.uint64]  # a row for each page

_WORDS = PAGE // 8
_CHUNK = 64  # pages compared at once, so that the result stays in the host's cache


def zero_pages(count: int) -> Pages:
    """They take up memory only once they are written."""
    private = mmap.mmap(-1, count * PAGE, flags=mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # faulting small pages in costs more than filling them
        private.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(private, np.uint64).reshape(count, _WORDS)


class Ram:
    """Only meaningful while the guest is stopped."""

    def __init__(self, descriptor: int, size: int) -> None:
        os.ftruncate(descriptor, size)
        self._descriptor, self._size = descriptor, size
        shared = mmap.mmap(descriptor, size, prot=mmap.PROT_READ)
        self.pages: Pages = np.frombuffer(shared, np.uint64).reshape(-1, _WORDS)

    def clear(self, addresses: range) -> bool:
        """Whether any byte changed. QEMU is not told, so the guest must have run no code there."""
        has_changed = False
        memory, stop = self.pages.data.cast("B"), min(addresses.stop, self._size)
        for start in range(addresses.start, stop, PAGE):
            zeros = bytes(min(PAGE, stop - start))
            if memory[start : start + len(zeros)] != zeros:
                os.pwrite(self._descriptor, zeros, start)
                has_changed = True
        return has_changed

    def load(self, pieces: Iterable[tuple[int, bytes]]) -> None:
        """Sets it to zeros, but for these bytes at these offsets. Also behind QEMU's back."""
        os.ftruncate(self._descriptor, 0)
        os.ftruncate(self._descriptor, self._size)
        for offset, data in pieces:
            os.pwrite(self._descriptor, data, offset)

    def touched(self) -> Iterator[range]:
        """The pages that are no holes in the file. All others are zero, and always have been."""
        stop = 0
        while stop < self._size:
            try:
                start = os.lseek(self._descriptor, stop, os.SEEK_DATA)
            except OSError as error:
                if error.errno == errno.ENXIO:
                    return
                raise
            stop = os.lseek(self._descriptor, start, os.SEEK_HOLE)
            yield range(start // PAGE, -(-stop // PAGE))

    def unlike(self, other: "Ram") -> list[int]:
        """The pages in which two guests differ."""
        found = self.differing(other.pages)
        if list(self.touched()) != list(other.touched()):
            found += other.differing(self.pages)
        return sorted(set(found))

    def differing(self, other: Pages) -> list[int]:
        """The touched pages that `other` has otherwise."""
        found: list[int] = []
        for extent in self.touched():
            for start in extent[::_CHUNK]:
                chunk = slice(start, min(start + _CHUNK, extent.stop))
                unequal = self.pages[chunk] != other[chunk]
                if unequal.any():
                    found += (np.flatnonzero(unequal.any(axis=1)) + start).tolist()
        return found
