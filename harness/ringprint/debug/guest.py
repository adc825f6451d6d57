"""One boot of a replay, held by QEMU's gdb stub."""

import io
import re
import select
import socket
import struct
import threading
from collections.abc import Set
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

from elftools.elf.elffile import ELFFile

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.debug.interface import Ended
from ringprint.elf.symbols import Symbols
from ringprint.engines import Observed, engine_of
from ringprint.qemu.gdb import Link
from ringprint.recording import Recording
from ringprint.recording.layout import NONE

REGISTERS = 17  # in gdb's order: rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, r8 to r15, rip
_MOST_BYTES = 1 << 14  # of a thread or a frame

_MOST_READ = 2048  # in one of QEMU's packets
_INTERRUPTED = "T02"
_DYING_TIMEOUT_S = 15


class Layout(NamedTuple):
    """Where a recording's kernel keeps what the debugger needs, as guest/kernel/debug.c says."""

    # Addresses.
    paused_thread: int
    pause_cpu: int
    pause_event: int
    first_event_count: int
    threads: int
    thread_slots: int
    data_end: int
    tls_size: int
    # Sizes and offsets.
    cpu_size: int
    thread_size: int
    id: int
    state: int
    frame: int
    block: int
    frame_size: int
    registers: tuple[int, ...]

    @classmethod
    def of(cls, recording: Recording) -> Self:
        words = struct.Struct(f"<{len(cls._fields) - 1 + REGISTERS}Q")
        with suppress(Exception):  # the file may be a stranger's
            elf = ELFFile(io.BytesIO(recording.kernel))
            offset = next(
                elf.address_offsets(Symbols(recording.kernel).address("debug_layout") or 0)
            )
            values = words.unpack_from(recording.kernel, offset)
            layout = cls._make([*values[:-REGISTERS], values[-REGISTERS:]])
            if max(layout.thread_size, layout.frame_size) <= _MOST_BYTES:
                return layout
        raise BadInput(f"The kernel in {recording.path} cannot be debugged. Record it again.")


@dataclass(frozen=True)
class Stop:
    vcpu: int  # from 1
    interrupted: bool
    watch: str  # the stop packet's field for a watchpoint of the user's, or empty
    paused: bool  # at the event that was asked for


class Guest:
    """A thread drains the replay meanwhile. Close it, or QEMU lives as long as this process."""

    def __init__(self, recording: Recording, layout: Layout) -> None:
        self.layout = layout
        self.vcpus = 1 if recording.context.scheduler == "seeded" else recording.context.cpus
        self._points: set[str] = set()
        self._stub: Link | None = None
        self._started = threading.Event()
        self._result: Observed | Exception = NoAnswer("The replay has not ended.")
        self._thread = threading.Thread(target=self._replay, args=(recording,), daemon=True)
        self._thread.start()

    def boot(self) -> None:
        """Runs to where the kernel waits to be told where to pause, before its first event."""
        self._started.wait()
        self.request(f"Z2,{self.layout.paused_thread:x},8")
        self.run(set())

    def result(self) -> Observed:
        """After Ended."""
        self.close()
        self._thread.join()
        if isinstance(self._result, Exception):
            raise self._result
        return self._result

    def close(self) -> None:
        self._started.wait()
        if self._stub:
            with closing(self._stub), suppress(EOFError):
                self._stub.interrupt()  # which a stopped guest ignores
                self._stub.send("k")
                self._thread.join(_DYING_TIMEOUT_S)
        self._thread.join(_DYING_TIMEOUT_S)

    def request(self, packet: str) -> str:
        try:
            self._link.send(packet)
            return self._link.receive()
        except EOFError:
            raise Ended from None

    def read(self, address: int, size: int) -> bytes | None:
        data = b""
        for start in range(address, address + size, _MOST_READ):
            reply = self.request(f"m{start:x},{min(_MOST_READ, address + size - start):x}")
            if len(reply) % 2:  # an error: E and two digits
                return None
            data += bytes.fromhex(reply)
        return data

    def number(self, address: int, size: int = 8) -> int:
        return int.from_bytes(self.read(address, size) or b"", "little")

    def registers(self, vcpu: int) -> bytes:
        self.request(f"Hg{vcpu:x}")
        return bytes.fromhex(self.request("g"))

    def events_logged(self, cpu: int) -> int:
        return self.number(self.layout.first_event_count + cpu * self.layout.cpu_size, 4)

    def pause_at(self, cpu: int = NONE, event: int = 0) -> None:
        """The kernel will pause just before it logs this event."""
        for address, value in ((self.layout.pause_cpu, cpu), (self.layout.pause_event, event)):
            self.request(f"M{address:x},4:{value.to_bytes(4, 'little').hex()}")

    def step(self, vcpu: int, points: Set[str]) -> Stop:
        """One instruction, past any breakpoint."""
        self._set_points({point for point in points if point[0] not in "01"})
        return self._resume(f"vCont;s:{vcpu:x}", None)

    def run(self, points: Set[str], user: Link | None = None) -> Stop:
        """`points` are as in Z packets. `user` may interrupt."""
        self._set_points(points)
        return self._resume("c", user)

    @property
    def _link(self) -> Link:
        if self._stub is None:
            raise Ended
        return self._stub

    def _set_points(self, points: Set[str]) -> None:
        for point in self._points - points:
            self.request(f"z{point}")
        for point in points - self._points:
            self.request(f"Z{point}")
        self._points = set(points)

    def _resume(self, packet: str, user: Link | None) -> Stop:
        stub = self._link
        try:
            stub.send(packet)
            while user and not stub.has_packet:
                if not user.is_interrupting and stub in select.select([stub, user], [], [])[0]:
                    stub.read_more()
                elif _wants_to_stop(user):
                    stub.interrupt()
                    break
            reply = stub.receive()
        except EOFError:
            raise Ended from None
        vcpu = re.search(r"thread:(\w+);", reply)
        if vcpu is None:
            raise Ended
        watch = re.search(r"[ra]?watch:(\w+);", reply)
        paused = bool(watch and int(watch[1], 16) == self.layout.paused_thread)
        field = watch[0] if watch and not paused else ""
        return Stop(int(vcpu[1], 16), reply.startswith(_INTERRUPTED), field, paused)

    def _replay(self, recording: Recording) -> None:
        def attach(stub: socket.socket) -> None:
            self._stub = Link(stub.dup())
            self._started.set()

        try:
            self._result = engine_of(recording.context).debug(recording, attach)
        except Exception as error:
            self._result = error
        finally:
            self._started.set()


def _wants_to_stop(user: Link) -> bool:
    try:
        if not user.is_interrupting:
            user.read_more()
    except EOFError:
        return True
    return user.is_interrupting
