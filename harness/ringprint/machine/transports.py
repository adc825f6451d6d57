"""The three ways to copy a finished part of a ring out of the guest."""

from typing import Protocol

from ringprint.machine.process import QemuProcess

_SILENCE_S = 30


class Wire:
    """The serial line on which the guest speaks. A working guest is never silent for long."""

    def __init__(self, process: QemuProcess) -> None:
        self._process = process
        self._socket, self.options = process.chardev("wire")
        self._socket.settimeout(_SILENCE_S)
        self._reader = process.enter_context(self._socket.makefile("rb"))

    def wait_for_ever(self) -> None:
        self._socket.settimeout(None)

    def receive(self, size: int) -> bytes:
        try:
            data = self._reader.read(size)
        except TimeoutError:
            raise self._process.failure(f"The guest was silent for {_SILENCE_S} s.") from None
        except OSError:
            data = b""
        if len(data) < size:
            raise self._process.failure("The guest stopped before the end of its run.")
        return data

    def send(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError:
            raise self._process.failure("The guest stopped before the end of its run.") from None


class Transport(Protocol):
    options: list[str]

    def copy(self, address: int, size: int) -> bytes:
        """Asked for a part's header, then for each lane that it uses, in order."""


class Serial:
    """The bytes follow the message on the wire."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self.options: list[str] = []

    def copy(self, address: int, size: int) -> bytes:
        return self._wire.receive(size)


class Shared:
    """The guest's memory is a file that the harness has open too."""

    def __init__(self, process: QemuProcess, memory: int) -> None:
        self._memory = process.file(in_memory=True)
        backend = f"memory-backend-file,id=ram,size={memory},share=on,mem-path={self._memory.path}"
        self.options = ["-object", backend, "-M", "memory-backend=ram"]

    def copy(self, address: int, size: int) -> bytes:
        return self._memory.read(size, address)


class Qmp:
    """QEMU saves the bytes to a file on request."""

    def __init__(self, process: QemuProcess) -> None:
        self._process = process
        self._saved = process.file(in_memory=True)
        self._connection, chardev = process.chardev("monitor")
        self.options = [*chardev, "-mon", "chardev=monitor,mode=control"]

    def connect(self) -> None:
        from ringprint.machine.monitor import Monitor  # slow to import, so only now

        self._monitor = Monitor(self._process, self._connection)

    def copy(self, address: int, size: int) -> bytes:
        request = {"val": address, "size": size, "filename": self._saved.path}
        self._monitor.execute("pmemsave", request)
        return self._saved.read(size)
