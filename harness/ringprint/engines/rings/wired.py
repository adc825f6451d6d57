"""A replay of a kernel with the recorder, for a machine that is run from outside."""

import ctypes
from collections import Counter

from ringprint.compare import compare
from ringprint.engines.interface import Boot, Observed
from ringprint.engines.rings.boot import machine_options, vcpus_of
from ringprint.engines.rings.protocol import Message, MessageKind
from ringprint.engines.rings.session import Ending, copy_part, ending_in, payload_size
from ringprint.engines.tape import Scope
from ringprint.engines.whole_machine.ram import Ram
from ringprint.qemu.process import QemuProcess
from ringprint.recording import Recording, RecordingWriter

_HEADER = ctypes.sizeof(Message)


class _InRam:
    reads_ahead = False

    def __init__(self, ram: Ram) -> None:
        self.options: list[str] = []
        self._bytes = ram.pages.data.cast("B")

    def copy(self, address: int, size: int) -> bytes:
        return bytes(self._bytes[address : address + size])


class WiredReplay:
    def __init__(self, boot: Boot, original: Recording, writer: RecordingWriter) -> None:
        self._boot, self._original, self._writer = boot, original, writer
        self.cpus, self.memory = vcpus_of(boot.context), boot.context.memory
        self.scope = Scope.CPUS if boot.context.image else Scope.PROGRAM
        self._heard = b""
        self._parts: Counter[int] = Counter()
        self._ending: Ending | None = None

    def options(self, process: QemuProcess, wire: str) -> list[str]:
        options = machine_options(self._boot, lambda _, data: process.file(data).path, wire=wire)
        return [*options, "-chardev", "null,id=console"]

    def hear(self, data: bytes, ram: Ram) -> bytes | None:
        self._heard += data
        if len(self._heard) < _HEADER:
            return b""
        message, context = Message.from_buffer_copy(self._heard), self._boot.context
        if len(self._heard) < _HEADER + payload_size(message):
            return b""
        payload, self._heard = self._heard[_HEADER:], b""
        if message.kind == MessageKind.ALIVE:
            return b""
        if message.kind != MessageKind.PART or message.cpu >= context.cpus:
            self._ending = ending_in(message, payload, context)
            return None
        for lane, entries in copy_part(_InRam(ram), message.value, context).items():
            self._writer.append(message.cpu, lane, entries)
        # The line holds one byte, and a CPU reads it only when it needs its other part back.
        self._parts[message.cpu] += 1
        return bytes([message.cpu]) if self._parts[message.cpu] > 1 else b""

    def conclude(self) -> Observed:
        assert self._ending  # as `hear` has said
        replayed = self._writer.finish(stalled=self._ending.stalled)
        return Observed(replayed.fingerprint, compare(self._original, replayed))
