"""The framing of gdb's remote protocol, for both the link to gdb and the link to QEMU."""

import re
import select
import socket

_PACKET = re.compile(rb"\$([^#]*)#..", re.DOTALL)
_INTERRUPT = b"\x03"


class Link:
    """The socket is reliable, so checksums are sent but not checked. A lost link is EOFError."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._buffer = b""
        self._was_interrupted = False  # before a packet that has been received since

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, packet: str) -> None:
        data = packet.encode("latin-1")
        self._write(b"$%s#%02x" % (data, sum(data) % 256))

    def interrupt(self) -> None:
        self._write(_INTERRUPT)

    def receive(self) -> str:
        while not (found := _PACKET.search(self._buffer)):
            self.read_more()
        self._was_interrupted |= _INTERRUPT in self._buffer[: found.start()]
        self._buffer = self._buffer[found.end() :]
        self._write(b"+")
        return found[1].decode("latin-1")

    def read_more(self) -> None:
        try:
            data = self._socket.recv(1 << 16)
        except OSError:
            data = b""
        if not data:
            raise EOFError
        self._buffer += data

    @property
    def has_packet(self) -> bool:
        return bool(_PACKET.search(self._buffer))

    def take_interrupt(self) -> bool:
        """Whether one has come since the last call. It does not wait."""
        if select.select([self], [], [], 0)[0]:
            self.read_more()
        has_come = self._was_interrupted or _INTERRUPT in self._buffer
        self._was_interrupted, self._buffer = False, self._buffer.replace(_INTERRUPT, b"")
        return has_come

    def _write(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError:
            raise EOFError from None
