"""Turns a stopped machine into a checkpoint's entries, hashing while the guest runs on."""

import struct
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from blake3 import blake3

from ringprint.engines.qemu_log.machine import Machine
from ringprint.engines.whole_machine.ram import zero_pages
from ringprint.recording.contents import PAGE, ZERO_DIGEST
from ringprint.recording.layout import STDOUT, Lane, entry_type

Sink = Callable[[Lane, bytes], None]

_IO_BYTES = entry_type(Lane.IO, 1)["data"].itemsize
_IO = struct.Struct(f"<IHH{_IO_BYTES}s")


class Checkpoints:
    """`look` reads the machine, and `keep` makes a checkpoint of the last look."""

    def __init__(self, machine: Machine, sink: Sink) -> None:
        self._machine, self._sink = machine, sink
        self._count = 0
        self._copy = zero_pages(len(machine.ram.pages))  # as of the last look
        self._dirty: set[int] = set()  # since the last checkpoint
        self._digests: dict[int, bytes] = {}
        self._serial_kept = self._serial_seen = 0
        self._cpu: Any = None
        self._worker = machine.process.enter_context(ThreadPoolExecutor(1))
        self._work: Future[None] | None = None

    def look(self) -> None:
        self.wait()  # the worker reads the copy
        ram = self._machine.ram
        changed = ram.differing(self._copy)
        for page in changed:
            self._copy[page] = ram.pages[page]
        self._dirty.update(changed)
        self._cpu, self._serial_seen = self._machine.cpu(), self._machine.serial.size

    def keep(self) -> None:
        serial = range(self._serial_kept, self._serial_seen)
        self._work = self._worker.submit(self._emit, self._count, self._cpu, self._dirty, serial)
        self._count += 1
        self._dirty, self._serial_kept = set(), self._serial_seen

    def take(self) -> None:
        self.look()
        self.keep()

    def wait(self) -> None:
        """Until the sink has had every checkpoint."""
        if self._work:
            self._work.result()

    def last_state(self) -> object:
        """All that the last checkpoint covers, to compare with another machine's."""
        self.wait()
        pages = {page: digest for page, digest in self._digests.items() if digest != ZERO_DIGEST}
        return pages, self._cpu.tobytes(), self._machine.serial.read(self._serial_kept)

    def _emit(self, event: int, cpu: Any, dirty: set[int], serial: range) -> None:
        memory, entries = self._copy.data.cast("B"), bytearray()
        for page in sorted(dirty):
            digest = blake3(memory[page * PAGE : (page + 1) * PAGE]).digest()
            if digest != self._digests.get(page, ZERO_DIGEST):
                self._digests[page] = digest
                entries += struct.pack("<II", event, page) + digest
        self._sink(Lane.MEMORY, bytes(entries))
        self._sink(Lane.REGISTERS, cpu.tobytes())
        text = self._machine.serial.read(len(serial), serial.start)
        pieces = (text[at : at + _IO_BYTES] for at in range(0, len(text), _IO_BYTES))
        rows = (_IO.pack(event, STDOUT, len(piece), piece) for piece in pieces)
        self._sink(Lane.IO, b"".join(rows))
