"""Records an image. Its checkpoints are at quiet points, and the last is where the log ends.

The run itself is left alone, and a first replay takes the checkpoints. Finding a quiet point takes
steps, and after each a recording QEMU sees a stopped CPU as a sleeping one, and moves the clock on
to the next timer. A replaying QEMU moves it only where its log says.
"""

import math
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ringprint.base.errors import NoAnswer
from ringprint.elf.kernels import Multiboot
from ringprint.engines.qemu_log import quiet
from ringprint.engines.qemu_log.machine import Machine, Setup
from ringprint.engines.qemu_log.replayer import Player, Script, Stalled, finish
from ringprint.engines.tape import Point, PointKind
from ringprint.engines.whole_machine.checkpoints import Checkpoints, Sink, discard
from ringprint.engines.whole_machine.multiboot import NOT_ENTERED, clear_slack
from ringprint.qemu.find import Qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording.contents import program_counter
from ringprint.recording.layout import Lane
from ringprint.recording.machine_outcome import PANIC, PANIC_OVER, awaits_panic

_POLL_S = 0.002
_FIRMWARE_S = 120
_LOG_PIECE = 1 << 20
_USUAL_DISTANCE = 10**6
_MOST_CLOSE_CHECKPOINTS = 128  # at less than that distance, since each is a sweep of all RAM
_RESET_VECTOR = 0xFFFF_FFF0
_AFTER_PANIC = 50 * 10**6  # instructions for its report, which has no last line if Linux reboots


@dataclass(frozen=True)
class Plan:
    address: int | None  # it ends on reaching this,
    marker: bytes | None  # or once this has left the serial port
    timeout_s: float
    every: int | None  # instructions between checkpoints

    def next_after(self, last: int, origin: int) -> int:
        """By default close at first, for small images, and in the end in step with the run."""
        run = last - origin
        return last + (self.every or max(_USUAL_DISTANCE, min(run // 2, 50 * 10**6), run // 64))


def record(qemu: Qemu, setup: Setup, plan: Plan, sink: Sink) -> float:
    """Gives `sink` all five streams, and returns the guest's seconds."""
    with QemuProcess() as process:
        machine = Machine(process, qemu, setup)
        started = time.monotonic()
        stops, goals = set(), [] if plan.address is None else [plan.address]
        if setup.multiboot:
            _enter(machine, setup.multiboot)
            stops.add(machine.instructions())
            # After a reset QEMU would load its own bytes again, and no replay would have them.
            if clear_slack(machine, setup.multiboot):
                goals.append(_RESET_VECTOR)
        _run_to_end(machine, plan, goals)
        seconds = time.monotonic() - started
        stops.add(machine.instructions())
        ending = Checkpoints(machine, discard)
        ending.take()
        recorded = ending.last_state()
        process.terminate()  # which completes the log, with the exact count

        def log() -> Iterator[bytes]:
            starts = range(0, machine.log.size, _LOG_PIECE)
            return (machine.log.read(_LOG_PIECE, start) for start in starts)

        script = Script(qemu, setup, log, sorted(stops), plan.timeout_s)
        taken = _survey(script, plan, sink, recorded)
        sink(0, Lane.SCHEDULE, struct.pack(f"<{len(taken)}Q", *taken))
        for piece in log():
            sink(0, Lane.INPUT, piece)
    return seconds


def _enter(machine: Machine, kernel: Multiboot) -> None:
    """Runs to the kernel's entry, whose count is of one state since interrupts are off there."""
    machine.set_points([Point(PointKind.BREAK, kernel.entry)])
    machine.resume()
    if not machine.stops_within(_FIRMWARE_S) or machine.has_ended:
        raise machine.process.failure(NOT_ENTERED)
    machine.set_points([])


def _run_to_end(machine: Machine, plan: Plan, goals: list[int]) -> None:
    """It ends at any of the addresses `goals`, or at the marker, a panic, a halt or the timeout."""
    if program_counter(machine.cpu()) in goals:
        return
    machine.set_points(Point(PointKind.BREAK, address) for address in goals)
    deadline = time.monotonic() + plan.timeout_s
    searched, before = 0, machine.instructions()  # bytes of serial output that did not end it
    overlap, limit = max(len(plan.marker or b""), len(PANIC), len(PANIC_OVER)), math.inf
    machine.resume()
    while not machine.stops_within(_POLL_S):
        now, is_over = machine.instructions(), time.monotonic() > deadline
        start, searched = max(searched - overlap, 0), machine.serial.size
        text = machine.serial.read(searched - start, start)
        is_over |= plan.marker is not None and plan.marker in text
        if not awaits_panic(plan.marker):
            limit = min(limit, now + _AFTER_PANIC) if PANIC in text else limit
            is_over |= PANIC_OVER in text or now > limit
        if is_over or (now == before and machine.is_halted()):
            machine.stop()
            return
        before = now


def _survey(script: Script, plan: Plan, sink: Sink, recorded: object) -> list[int]:
    """Takes the checkpoints in a replay, which has to end in the `recorded` state."""
    *stops, end = script.stops
    origin = script.stops[0] if script.setup.multiboot else 0
    if plan.every:
        least = min(_USUAL_DISTANCE, (end - origin) // _MOST_CLOSE_CHECKPOINTS)
        plan = replace(plan, every=max(plan.every, least))
    with QemuProcess() as process:
        try:
            player = Player(process, script)
            checkpoints = Checkpoints(player.machine, sink)

            def step() -> None:
                finish(player.step())

            if stops:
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
    fix = "Record it again, or interleave it with --cpus 2."
    if "disk" in script.setup.inputs:
        fix = "That happens more often with a disk: put the data in an initrd if you can."
    raise NoAnswer(
        f"QEMU could not replay the run that it had just recorded, so nothing was kept. {fix}"
    )
