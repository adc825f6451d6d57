"""Records an image. Its checkpoints are at quiet points, and the last is where the log ends."""

import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ringprint.base.errors import NoAnswer
from ringprint.elf.kernels import Multiboot
from ringprint.engines.qemu_log import quiet
from ringprint.engines.qemu_log.machine import Machine, Setup
from ringprint.engines.qemu_log.replayer import Player, Script, Stalled, finish
from ringprint.engines.whole_machine.checkpoints import Checkpoints, Sink
from ringprint.engines.whole_machine.multiboot import clear_slack
from ringprint.qemu.find import Qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording.contents import program_counter
from ringprint.recording.layout import Lane

_POLL_S = 0.002
_STEP_S = 0.1  # a step that takes longer is of a sleeping CPU
_FIRMWARE_S = 120
_LOG_PIECE = 1 << 20


@dataclass(frozen=True)
class Plan:
    address: int | None  # it ends on reaching this,
    marker: bytes | None  # or once this has left the serial port
    timeout_s: float
    every: int | None  # instructions between checkpoints

    def next_after(self, last: int, origin: int) -> int:
        """By default close at first, for small images, and in the end in step with the run."""
        run = last - origin
        return last + (self.every or max(10**6, min(run // 2, 50 * 10**6), run // 64))


def record(qemu: Qemu, setup: Setup, plan: Plan, sink: Sink) -> float:
    """Gives `sink` all five streams, and returns the guest's seconds."""
    with QemuProcess() as process:
        machine = Machine(process, qemu, setup)
        # With a disk the clock follows the host's while the CPU sleeps, and QEMU logs a pause
        # wrongly then. So that run is left alone, and a replay of it takes the checkpoints.
        checkpoints = Checkpoints(machine, _discard if machine.has_disk else sink)
        started = time.monotonic()
        origin = _enter(machine, setup.multiboot) if setup.multiboot else 0
        stops = _Recorder(machine, plan).run(checkpoints, origin, pauses=not machine.has_disk)
        seconds = time.monotonic() - started
        process.terminate()  # which completes the log, with the exact count

        def log() -> Iterator[bytes]:
            starts = range(0, machine.log.size, _LOG_PIECE)
            return (machine.log.read(_LOG_PIECE, start) for start in starts)

        if machine.has_disk:
            script = Script(qemu, setup, log, stops, plan.timeout_s)
            stops = _survey(script, plan, sink, checkpoints.last_state())
        sink(0, Lane.SCHEDULE, struct.pack(f"<{len(stops)}Q", *stops))
        for piece in log():
            sink(0, Lane.INPUT, piece)
    return seconds


def _enter(machine: Machine, kernel: Multiboot) -> int:
    """Runs to the kernel's entry, whose count is of one state since interrupts are off there."""
    machine.break_at(kernel.entry)
    machine.resume()
    if not machine.stops_within(_FIRMWARE_S) or machine.has_ended:
        raise machine.process.failure("The firmware did not start the Multiboot kernel.")
    machine.remove_break(kernel.entry)
    clear_slack(machine, kernel)
    return machine.instructions()


class _Recorder:
    def __init__(self, machine: Machine, plan: Plan) -> None:
        self._machine, self._plan = machine, plan
        self._deadline = time.monotonic() + plan.timeout_s
        self._searched = 0  # bytes of serial output without the marker

    def run(self, checkpoints: Checkpoints, origin: int, *, pauses: bool) -> list[int]:
        """Returns the checkpoints' instruction counts. An `origin` that is not 0 is the first."""
        machine, plan, stops = self._machine, self._plan, list[int]()
        if origin:
            checkpoints.take()
            stops.append(origin)
            if program_counter(machine.cpu()) == plan.address:
                checkpoints.wait()
                return stops
        if plan.address is not None:
            machine.break_at(plan.address)
        while self._run_to(plan.next_after(machine.instructions(), origin) if pauses else None):
            if count := quiet.take_checkpoint(machine, checkpoints, self._step):
                stops.append(count)
            if self._is_at_end(machine.cpu()):
                break
        checkpoints.take()
        checkpoints.wait()
        return [*stops, machine.instructions()]

    def _run_to(self, due: int | None) -> bool:
        """Stops soon after that count. False if the end comes first."""
        machine = self._machine
        before = machine.instructions()
        machine.resume()
        while not machine.stops_within(_POLL_S):
            now = machine.instructions()
            is_over = self._is_over() or (now == before and machine.is_halted())
            if is_over or (due is not None and now >= due and now != before):
                machine.stop()
                return not is_over
            before = now
        return False

    def _step(self, state: Any) -> bool:
        if self._is_at_end(state):
            return False
        self._machine.begin_step()
        if self._machine.stops_within(_STEP_S):
            return True
        self._machine.stop()
        return False

    def _is_at_end(self, state: Any) -> bool:
        """A step passes over the breakpoint, so its address is checked here too."""
        return program_counter(state) == self._plan.address or self._is_over()

    def _is_over(self) -> bool:
        marker, serial = self._plan.marker, self._machine.serial
        if marker is not None:
            start, size = max(self._searched - len(marker), 0), serial.size
            if marker in serial.read(size - start, start):
                return True
            self._searched = size
        return time.monotonic() > self._deadline


def _survey(script: Script, plan: Plan, sink: Sink, recorded: object) -> list[int]:
    """Takes the checkpoints in a replay, which has to end in the `recorded` state."""
    *stops, end = script.stops
    origin = stops[0] if stops else 0
    with QemuProcess() as process:
        try:
            player = Player(process, script)
            checkpoints = Checkpoints(player.machine, sink)

            def step(_: Any) -> bool:
                finish(player.step())
                return True

            if origin:
                checkpoints.take()
            due = plan.next_after(origin, origin)
            while due + quiet.MAX_STEPS < end:
                finish(player.go_to(due))
                if count := quiet.take_checkpoint(player.machine, checkpoints, step):
                    stops.append(count)
                due = plan.next_after(player.machine.instructions(), origin)
            finish(player.go_to(end))
            checkpoints.take()
            if checkpoints.last_state() == recorded:
                return [*stops, end]
        except Stalled:
            pass
    raise NoAnswer(
        "QEMU could not replay the run that it had just recorded, so it has no checkpoints. "
        "Its record and replay is less sure with a disk: put the data in an initrd if you can."
    )


def _discard(cpu: int, lane: Lane, data: bytes) -> None:
    pass
