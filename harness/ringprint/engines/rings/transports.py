"""The three ways to copy a finished part of a ring out of the guest."""

import socket
import time
from contextlib import suppress
from typing import Protocol

from ringprint.base.errors import NoAnswer
from ringprint.base.halt import Halted
from ringprint.qemu.process import QemuProcess

_SILENCE_S = 30
# QEMU writes a byte at a time. Waking for each would cost both sides more than the byte does.
_BATCH, _BATCH_S = 64, 0.0003


class OutOfTime(NoAnswer):
    """The moment given to `Wire.listen_until` has come."""


class Wire:
    """The serial line on which the guest speaks. A working guest is never silent for long."""

    def __init__(self, process: QemuProcess) -> None:
        self._process = process
        self._socket, self.options = process.chardev("wire")
        self._socket.settimeout(_SILENCE_S)
        self._deadline: float | None = None
        self.has_spoken = self._has_hung_up = False
        self._reader = process.enter_context(self._socket.makefile("rb"))

    def wait_for_ever(self) -> None:
        self._socket.settimeout(None)

    def allow_silence(self, seconds: float) -> None:
        self._socket.settimeout(max(seconds, _SILENCE_S))

    def listen_until(self, deadline: float) -> None:
        """Allows any silence before that moment of time.monotonic, and nothing after it."""
        self._deadline = deadline

    def hang_up(self) -> None:
        """From another thread: makes the one that listens raise `Halted`."""
        self._has_hung_up = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RD)

    def receive(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            data += self._receive_some(size - len(data))
            if size - len(data) > _BATCH:
                time.sleep(_BATCH_S)
        self.has_spoken = True
        return bytes(data)

    def _receive_some(self, most: int) -> bytes:
        try:
            if self._deadline is not None:
                if (left_s := self._deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                self._socket.settimeout(left_s)
            data = self._reader.read1(most)
        except TimeoutError:
            if self._deadline is not None:
                raise OutOfTime from None
            silence_s = self._socket.gettimeout()
            raise self._process.failure(f"The guest was silent for {silence_s:g} s.") from None
        except OSError:
            data = b""
        if self._has_hung_up:
            raise Halted
        if not data:
            raise self._process.failure("The guest stopped before the end of its run.")
        return data

    def send(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError:
            raise self._process.failure("The guest stopped before the end of its run.") from None


class Transport(Protocol):
    options: list[str]
    reads_ahead: bool  # whether a request costs more than the bytes that it brings

    def copy(self, address: int, size: int) -> bytes:
        """Asked for a part's header, then for each lane that it uses, in order."""


class Serial:
    """The bytes follow the message on the wire."""

    reads_ahead = False

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self.options: list[str] = []

    def copy(self, address: int, size: int) -> bytes:
        return self._wire.receive(size)


class Shared:
    """The guest's memory is a file that the harness has open too."""

    reads_ahead = False

    def __init__(self, process: QemuProcess, memory: int) -> None:
        self._memory = process.file(in_memory=True)
        backend = f"memory-backend-file,id=ram,size={memory},share=on,mem-path={self._memory.path}"
        self.options = ["-object", backend, "-M", "memory-backend=ram"]

    def copy(self, address: int, size: int) -> bytes:
        return self._memory.read(size, address)


class Qmp:
    """QEMU saves the bytes to a file on request."""

    reads_ahead = True

    def __init__(self, process: QemuProcess) -> None:
        self._process = process
        self._saved = process.file(in_memory=True)
        self._connection, chardev = process.chardev("monitor")
        self.options = [*chardev, "-qmp", "chardev:monitor"]

    def connect(self) -> None:
        from ringprint.qemu.monitor import Monitor  # slow to import, so only now

        self._monitor = Monitor(self._process, self._connection)

    def copy(self, address: int, size: int) -> bytes:
        request = {"val": address, "size": size, "filename": self._saved.path}
        self._monitor.execute("pmemsave", request)
        return self._saved.read(size)
