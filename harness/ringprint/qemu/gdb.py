"""The framing of gdb's remote protocol, for both the link to gdb and the link to QEMU."""

import re
import socket

_PACKET = re.compile(rb"\$([^#]*)#..", re.DOTALL)
_INTERRUPT = b"\x03"


class Link:
    """The socket is reliable, so checksums are sent but not checked. A lost link is EOFError."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._buffer = b""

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

    @property
    def is_interrupting(self) -> bool:
        return _INTERRUPT in self._buffer

    def _write(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError:
            raise EOFError from None
