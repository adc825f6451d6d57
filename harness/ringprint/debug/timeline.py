"""Moves through a recorded run: to any event, by a step, or on to a breakpoint."""

from collections.abc import Set
from contextlib import suppress

from ringprint.base.errors import NoAnswer
from ringprint.debug.guest import Guest, Layout, Stop
from ringprint.debug.interface import Ended
from ringprint.debug.threads import Scene, Thread
from ringprint.elf.symbols import Names
from ringprint.engines import Observed
from ringprint.qemu.gdb import Link
from ringprint.recording import Event, Recording

_SYSCALL = b"\x0f\x05"


class Timeline:
    """Whatever runs the guest raises Ended at the end of the run. Then call `conclude`."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.event: Event | None = None  # where it is paused
        self.result: Observed | None = None  # of the first replay to diverge, or else the latest
        self._layout = Layout.of(recording)
        self._names = Names(recording.program)
        self._guest: Guest | None = None
        self._scene: Scene | None = None

    @property
    def has_ended(self) -> bool:
        return self._scene is None

    @property
    def scene(self) -> Scene:
        if self._scene is None:
            raise Ended
        return self._scene

    def events_logged(self) -> list[int]:
        return [self._live.events_logged(cpu) for cpu in range(self.recording.context.cpus)]

    def go_to(self, event: Event, user: Link | None = None) -> None:
        try:
            if self._guest is None or self._guest.events_logged(event.cpu) >= event.id:
                self.close()
                self._guest = Guest(self.recording, self._layout)
                self._guest.boot()
            self._guest.pause_at(event.cpu, event.id)
            is_there = self.run(set(), user).paused
            self._guest.pause_at()
        except Ended:
            self.conclude()
            raise NoAnswer(
                f"The replay diverged, and ended before event {event.cpu}:{event.id}. "
                "`ringprint replay` says where. Choose an earlier event."
            ) from None
        self.event = event if is_there else None

    def run(self, points: Set[str], user: Link | None = None) -> Stop:
        return self._arrive(self._live.run(points, user))

    def step(self, thread: Thread, points: Set[str], user: Link) -> Stop | None:
        """None once the thread has moved. While it is in the kernel, others may reach `points`."""
        if not self.scene.is_running(thread):
            return self._run_until(thread, self.scene.next_pc(thread), points, user)
        while True:
            pc = self.scene.cpu.pc
            is_call = self._live.read(pc, len(_SYSCALL)) == _SYSCALL
            stop = self._arrive(self._live.step(self.scene.cpu.vcpu, points))
            if self.scene.is_running(thread):
                return stop if stop.watch else None
            # A call returns to the next instruction, and a page fault to the same one.
            other = self._run_until(thread, pc + len(_SYSCALL) * is_call, points, user)
            if other or is_call:
                return other

    def finish(self) -> Observed:
        """Lets the replay run to its end, if it has not yet."""
        if self._guest or not self.result:
            with suppress(Ended):
                while True:
                    self.run(set())
            return self.conclude()
        return self.result

    def conclude(self) -> Observed:
        guest, self._guest, self._scene, self.event = self._guest, None, None, None
        if guest is None:
            raise NoAnswer("The replay was lost before its end.")
        result = guest.result()
        if self.result is None or self.result.matches:
            self.result = result
        return self.result

    def close(self) -> None:
        guest, self._guest, self._scene, self.event = self._guest, None, None, None
        if guest:
            guest.close()

    @property
    def _live(self) -> Guest:
        if self._guest is None:
            raise Ended
        return self._guest

    def _arrive(self, stop: Stop) -> Stop:
        self.event = None
        self._scene = Scene(self._live, self._names, stop.vcpu, paused=stop.paused)
        return stop

    def _run_until(self, thread: Thread, pc: int, points: Set[str], user: Link) -> Stop | None:
        own = f"0,{pc:x},1"
        while True:
            stop = self.run({own, *points}, user)
            if stop.interrupted or stop.watch or self.scene.cpu.pc != pc:
                return stop
            if self.scene.is_running(thread):
                return None
            if own in points:
                return stop
            self._live.step(stop.vcpu, set())
