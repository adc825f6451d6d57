"""Turns a stopped machine into a checkpoint's entries, hashing while the guest runs on."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from blake3 import blake3

from ringprint.engines.whole_machine.ram import Ram, zero_pages
from ringprint.qemu.process import QemuProcess
from ringprint.recording.contents import PAGE, ZERO_DIGEST
from ringprint.recording.layout import Entries, Lane, entry_type

Sink = Callable[[int, Lane, bytes], None]  # takes a CPU, a lane and whole entries

_IO_BYTES = entry_type(Lane.IO, 1)["data"].itemsize
_IO = struct.Struct(f"<IHH{_IO_BYTES}s")


def discard(cpu: int, lane: Lane, data: bytes) -> None:
    """A Sink."""


class Watched(Protocol):
    """A machine that can be read and changed while it is stopped."""

    process: QemuProcess
    ram: Ram

    def cpus(self) -> Entries:
        """A CPU_STATE for each vCPU."""

    def take_output(self) -> Iterable[tuple[int, bytes]]:
        """Channels, and what has left on them since the last call."""

    def flip_memory(self, physical: int, mask: int) -> bool:
        """Whether it could."""

    def flip_register(self, cpu: int, name: str, mask: int) -> bool: ...


class Checkpoints:
    """`look` reads the machine, and `keep` makes a checkpoint of the last look."""

    def __init__(self, machine: Watched, sink: Sink) -> None:
        self._machine, self._sink = machine, sink
        self.count = 0
        self._copy = zero_pages(len(machine.ram.pages))  # as of the last look
        self._dirty: set[int] = set()  # since the last checkpoint
        self._output: dict[int, bytearray] = defaultdict(bytearray)  # likewise
        self._digests: dict[int, bytes] = {}
        self._output_digests: dict[int, blake3] = defaultdict(blake3)
        self._cpus: list[bytes] = []
        self._worker = machine.process.enter_context(ThreadPoolExecutor(1))
        self._work: Future[None] | None = None

    def look(self) -> None:
        self.wait()  # the worker reads the copy
        ram = self._machine.ram
        changed = ram.differing(self._copy)
        for page in changed:
            self._copy[page] = ram.pages[page]
        self._dirty.update(changed)
        self._cpus = [state.tobytes() for state in self._machine.cpus()]
        for channel, data in self._machine.take_output():
            self._output[channel] += data

    def keep(self) -> None:
        looked = self._cpus, self._dirty, self._output
        self._work = self._worker.submit(self._emit, self.count, *looked)
        self.count += 1
        self._dirty, self._output = set(), defaultdict(bytearray)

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
        output = {channel: each.digest() for channel, each in self._output_digests.items()}
        return pages, self._cpus, output

    def _emit(
        self, event: int, cpus: list[bytes], dirty: set[int], output: Mapping[int, bytearray]
    ) -> None:
        memory, entries = self._copy.data.cast("B"), bytearray()
        for page in sorted(dirty):
            digest = blake3(memory[page * PAGE : (page + 1) * PAGE]).digest()
            if digest != self._digests.get(page, ZERO_DIGEST):
                self._digests[page] = digest
                entries += struct.pack("<II", event, page) + digest
        self._sink(0, Lane.MEMORY, bytes(entries))
        for cpu, state in enumerate(cpus):
            self._sink(cpu, Lane.REGISTERS, state)
        for channel, text in sorted(output.items()):
            self._output_digests[channel].update(text)
            pieces = (text[at : at + _IO_BYTES] for at in range(0, len(text), _IO_BYTES))
            rows = (_IO.pack(event, channel, len(piece), piece) for piece in pieces)
            self._sink(0, Lane.IO, b"".join(rows))
