"""One boot of a program's replay, held by QEMU's gdb stub."""

import re
import select
import socket
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from ringprint.base.errors import NoAnswer
from ringprint.debug.interface import Ended, Interrupted, never_stop
from ringprint.debug.program import Layout
from ringprint.debug.registers import Registers, unpacked
from ringprint.engines import Observed, engine_of
from ringprint.engines.tape import Point, PointKind, Poll
from ringprint.qemu.gdb import Link
from ringprint.recording import Recording
from ringprint.recording.contents import PAGE, REGISTER_BYTES
from ringprint.recording.layout import NONE

_MOST_READ = 2048  # in one of QEMU's packets
_INTERRUPTED = "T02"
_DYING_TIMEOUT_S, _POLL_S = 15, 0.05
_NUMBERS = {PointKind.BREAK: 0, PointKind.WRITE: 2, PointKind.READ: 3, PointKind.ACCESS: 4}


class Halt(NamedTuple):
    vcpu: int  # from 1
    interrupted: bool
    watched: Point | None  # of the user's
    paused: bool  # at the event that was asked for


class Guest:
    """A thread drains the replay meanwhile. Close it, or QEMU lives as long as this process."""

    def __init__(self, recording: Recording, layout: Layout) -> None:
        self.layout = layout
        self.vcpus = 1 if recording.context.scheduler == "seeded" else recording.context.cpus
        self._points: set[Point] = set()
        self._stub: Link | None = None
        self._started = threading.Event()
        self._result: Observed | Exception = NoAnswer("The replay has not ended.")
        self._thread = threading.Thread(target=self._replay, args=(recording,), daemon=True)
        self._thread.start()

    def boot(self) -> None:
        """Runs to where the kernel waits to be told where to pause, before its first event."""
        self._started.wait()
        self.request(f"Z2,{self.layout.paused_thread:x},8")
        self.run((), never_stop)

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

    def read(self, address: int, size: int) -> bytes:
        """Up to the end of a page, or nothing."""
        end, data = min(address + size, (address | PAGE - 1) + 1), b""
        for start in range(address, end, _MOST_READ):
            reply = self.request(f"m{start:x},{min(_MOST_READ, end - start):x}")
            if len(reply) % 2:  # an error: E and two digits
                return b""
            data += bytes.fromhex(reply)
        return data

    def registers(self, vcpu: int) -> Registers:
        self.request(f"Hg{vcpu:x}")
        return unpacked(bytes.fromhex(self.request("g"))[:REGISTER_BYTES])

    def pause_at(self, cpu: int = NONE, event: int = 0) -> None:
        """The kernel will pause just before it logs this event."""
        for address, value in ((self.layout.pause_cpu, cpu), (self.layout.pause_event, event)):
            self.request(f"M{address:x},4:{value.to_bytes(4, 'little').hex()}")

    def step(self, vcpu: int, points: Sequence[Point]) -> Halt:
        """One instruction, past any breakpoint."""
        self._set_points({point for point in points if point.kind != PointKind.BREAK})
        return self._resume(f"vCont;s:{vcpu:x}", never_stop)

    def run(self, points: Sequence[Point], poll: Poll) -> Halt:
        self._set_points(set(points))
        return self._resume("c", poll)

    @property
    def _link(self) -> Link:
        if self._stub is None:
            raise Ended
        return self._stub

    def _set_points(self, points: set[Point]) -> None:
        for letter, changed in (("z", self._points - points), ("Z", points - self._points)):
            for kind, address, size in changed:
                self.request(f"{letter}{_NUMBERS[kind]},{address:x},{size:x}")
        self._points = points

    def _resume(self, packet: str, poll: Poll) -> Halt:
        stub = self._link
        try:
            stub.send(packet)
            try:
                while not stub.has_packet:
                    poll()
                    if select.select([stub], [], [], _POLL_S)[0]:
                        stub.read_more()
            except Interrupted:
                stub.interrupt()
            reply = stub.receive()
        except EOFError:
            raise Ended from None
        vcpu = re.search(r"thread:(\w+);", reply)
        if vcpu is None:
            raise Ended
        watch = re.search(r"[ra]?watch:(\w+);", reply)
        address = int(watch[1], 16) if watch else None
        watched = (p for p in self._points if p.kind != PointKind.BREAK and p.address == address)
        is_paused = address == self.layout.paused_thread
        return Halt(
            int(vcpu[1], 16), reply.startswith(_INTERRUPTED), next(watched, None), is_paused
        )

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
