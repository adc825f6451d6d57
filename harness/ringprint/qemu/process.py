"""Owns a QEMU process with its files and sockets, so that none of them outlives the harness."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ringprint.base.errors import NoAnswer

# Its input is a pipe that only the harness can write to, so it ends however the harness does. It
# then kills its own process group, which holds QEMU and nothing else.
_WATCHDOG = ("/bin/sh", "-c", "read line; kill -s KILL 0")
_DYING_TIMEOUT_S, _EXIT_TIMEOUT_S = 2, 30
_LOG_TAIL = 2000
_FROM_OUTSIDE = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)


@dataclass(frozen=True)
class SharedFile:
    """A temporary file that the harness has open, and that QEMU opens by `path`."""

    file: IO[bytes]
    path: str

    @property
    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def read(self, size: int, offset: int = 0) -> bytes:
        return os.pread(self.file.fileno(), size, offset)


def _temporary_file(in_memory: bool) -> IO[bytes]:
    if sys.platform != "linux":
        return tempfile.NamedTemporaryFile(prefix="ringprint-")
    # Without a name, nothing is left behind even if the harness is killed.
    return os.fdopen(os.memfd_create("ringprint"), "w+b") if in_memory else tempfile.TemporaryFile()


class QemuProcess(ExitStack):
    """Make the files and sockets, name them in a command line, and start it."""

    def __init__(self) -> None:
        super().__init__()
        self._inherited: list[int] = []
        self._far_ends: list[socket.socket] = []

    def file(self, chunks: Iterable[bytes] = (), *, in_memory: bool = False) -> SharedFile:
        file = self.enter_context(_temporary_file(in_memory))
        path = file.name
        if sys.platform == "linux":
            path = f"/proc/self/fd/{file.fileno()}"
            self._inherited.append(file.fileno())
        file.writelines(chunks)
        file.flush()
        return SharedFile(file, path)

    def connection(self) -> tuple[socket.socket, int]:
        """The harness's end of a socket, and the descriptor that the other end has in QEMU."""
        near, far = map(self.enter_context, socket.socketpair())
        self._inherited.append(far.fileno())
        self._far_ends.append(far)
        return near, far.fileno()

    def chardev(self, name: str) -> tuple[socket.socket, list[str]]:
        """The harness's end of a character device, and the options that give QEMU the other."""
        near, far = self.connection()
        return near, ["-chardev", f"socket,id={name},fd={far}"]

    def start(
        self, command: Sequence[str], cwd: Path | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        self._log = self.file(in_memory=True)
        silent = subprocess.DEVNULL
        watchdog = subprocess.Popen(
            _WATCHDOG, stdin=subprocess.PIPE, stdout=silent, stderr=silent, process_group=0
        )
        self.enter_context(watchdog)
        try:
            self._qemu = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=silent,
                stdout=self._log.file,
                stderr=self._log.file,
                pass_fds=self._inherited,
                process_group=watchdog.pid,
            )
        except OSError as error:
            raise NoAnswer(f"QEMU could not be started: {error}") from None
        self.callback(self._qemu.wait)
        self.callback(self._qemu.kill)  # it holds nothing that a clean exit would save
        for far in self._far_ends:
            far.close()

    @property
    def pid(self) -> int:
        return self._qemu.pid

    @property
    def has_given_up(self) -> bool:
        """Whether QEMU ended on an error of its own finding, and was not killed."""
        return self._qemu.poll() in (1, -signal.SIGABRT)

    @property
    def was_killed(self) -> bool:
        """Whether a signal from outside ended QEMU, which says nothing of QEMU or its guest."""
        status = self._qemu.poll()
        if status == 0:
            return "terminating on signal" in self.last_words()
        return status is not None and -status in _FROM_OUTSIDE

    def positions_in(self, shared: SharedFile) -> list[str]:
        """Something that changes as QEMU reads on in a file. Empty on a host without /proc."""
        own, found = os.fstat(shared.file.fileno()), []
        with suppress(OSError):
            for link in sorted(Path(f"/proc/{self.pid}/fd").iterdir()):
                if os.path.samestat(link.stat(), own):
                    found.append((link.parents[1] / "fdinfo" / link.name).read_text())
        return found

    def terminate(self) -> None:
        """Lets QEMU finish its files and exit."""
        self._qemu.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._qemu.wait(_EXIT_TIMEOUT_S)
        if self._qemu.returncode != 0:
            raise self.failure("QEMU did not exit cleanly.")

    def failure(self, what: str) -> NoAnswer:
        """The error for a QEMU that has stopped answering, with its status and its last words."""
        with suppress(subprocess.TimeoutExpired):
            self._qemu.wait(_DYING_TIMEOUT_S)
        status = self._qemu.returncode
        if status is None:
            state = "QEMU is still there: it may be suspended, or the host overloaded."
        elif status < 0:
            state = f"QEMU was killed by signal {-status}."
        elif status == 0:
            state = "QEMU exited with status 0, as after a triple fault, a reset or a signal."
        else:
            state = f"QEMU exited with status {status}."
        return NoAnswer(f"{what} {state}\n{self.last_words()}".strip())

    def last_words(self) -> str:
        log = self._log.read(_LOG_TAIL, max(0, self._log.size - _LOG_TAIL))
        return log.decode(errors="replace")


def option_value(text: str) -> str:
    return text.replace(",", ",,")
