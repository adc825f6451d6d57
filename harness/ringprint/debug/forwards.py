"""Moves through a program's run where there is no tape: forwards, and by booting again."""

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from ringprint.base.errors import NoAnswer
from ringprint.debug.interface import Ended, Files, Stop, Timeline, never_stop
from ringprint.debug.program import ADDRESSES, Program, ProgramScene
from ringprint.debug.registers import Description
from ringprint.debug.stub import Guest, Halt
from ringprint.debug.travel import diverged_before
from ringprint.engines import Observed
from ringprint.engines.tape import Point, PointKind, Poll
from ringprint.recording import Event

_SYSCALL = b"\x0f\x05"


class Forwards(Timeline):
    description = Description()
    goes_back = False
    addresses = ADDRESSES

    def __init__(self, program: Program) -> None:
        self.recording, self._program = program.recording, program
        self._result: Observed | None = None  # of the first replay to diverge, or else the latest
        self._guest: Guest | None = None
        self._vcpu = 1

    @property
    def scene(self) -> ProgramScene:
        return cast(ProgramScene, super().scene)

    def files(self) -> Files:
        return Files(self.recording.program)

    def describe(self) -> str:
        return self._program.describe(self._live, self.event)

    def go_to(self, name: str, poll: Poll) -> None:
        event = self.recording.find_event(name)
        try:
            if not self._guest or self._program.events_logged(self._guest, event.cpu) >= event.id:
                self.close()
                self._guest = Guest(self.recording, self._program.layout)
                self._guest.boot()
            self._guest.pause_at(event.cpu, event.id)
            halt = self._guest.run((), poll)
            self._arrive(halt, event if halt.paused else None)
            self._guest.pause_at()
        except Ended:
            self.conclude()
            raise diverged_before(event) from None

    def run(self, points: Sequence[Point], poll: Poll) -> Stop:
        return self._arrive(self._live.run(points, poll))

    def step(self, thread: int, points: Sequence[Point], poll: Poll, *, is_alone: bool) -> Stop:
        if is_alone:
            points = [point for point in points if point.kind != PointKind.BREAK]
        if not self.scene.is_running(thread):
            return self._run_until(thread, self.scene.resumes_within(thread).start, points, poll)
        while True:
            pc = self.scene.pc(thread)
            is_call = self._live.read(pc, len(_SYSCALL)) == _SYSCALL
            halt = self._live.step(self._vcpu, points)
            stop = self._arrive(halt)
            if self.scene.is_running(thread):
                return stop if halt.watched else Stop("step")
            # A call returns to the next instruction, and a page fault to the same one.
            stop = self._run_until(thread, pc + len(_SYSCALL) * is_call, points, poll)
            if stop.reason != "step" or is_call:
                return stop

    def conclude(self) -> Observed:
        guest, self._guest, self._scene, self.event = self._guest, None, None, None
        if guest:
            with suppress(Ended):
                while True:
                    guest.run((), never_stop)
            result = guest.result()
            if self._result is None or self._result.matches:
                self._result = result
        if self._result is None:
            raise NoAnswer(
                "The replay was stopped before its end, so it could not be checked. Start "
                "`ringprint debug` again."
            )
        return self._result

    def close(self) -> None:
        guest, self._guest, self._scene, self.event = self._guest, None, None, None
        if guest:
            guest.close()

    @property
    def _live(self) -> Guest:
        if self._guest is None:
            raise Ended
        return self._guest

    def _arrive(self, halt: Halt, event: Event | None = None) -> Stop:
        cpus = [self._live.registers(vcpu) for vcpu in range(1, self._live.vcpus + 1)]
        running = (vcpu for vcpu, cpu in enumerate(cpus, 1) if cpu["cs"] % 4 == 3)
        self._vcpu, self.event = next(running, halt.vcpu), event
        cpu = cpus[self._vcpu - 1]
        self._scene = ProgramScene(self._program, self._live, cpus, cpu["fs_base"], event)
        if halt.interrupted:
            return Stop("interrupt")
        return Stop("point", halt.watched or Point(PointKind.BREAK, cpu["rip"]))

    def _run_until(self, thread: int, pc: int, points: Sequence[Point], poll: Poll) -> Stop:
        own = Point(PointKind.BREAK, pc)
        while True:
            stop = self.run([own, *points], poll)
            if stop.point != own:
                return stop
            if self.scene.is_running(thread):
                return Stop("step")
            if own in points:
                return stop
            self._live.step(self._vcpu, ())
