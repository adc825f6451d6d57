"""A replay from QEMU's log that a debugger moves, with QEMU's own breakpoints and steps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ringprint.base.errors import NoAnswer
from ringprint.engines.interface import Observed
from ringprint.engines.qemu_log.replayer import Player, Script, Stalled, finish
from ringprint.engines.tape import Point, PointKind, Poll, Reel, left_the_reel
from ringprint.engines.whole_machine.checkpoints import Checkpoints, Sink, discard
from ringprint.qemu.process import QemuProcess
from ringprint.recording.layout import Entries


class LogReel(Reel):
    def __init__(
        self, script: Script, process: QemuProcess, sink: Sink, conclude: Callable[[], Observed]
    ) -> None:
        """Replays into `sink`, and stays at the end."""
        self._script, self._owner = script, process
        self.end = script.stops[-1]
        try:
            self._boot()
            self.start = self.instructions
            checkpoints = Checkpoints(self._player.machine, sink)
            for stop in script.stops:
                finish(self._player.go_to(stop))
                checkpoints.take()
        except Stalled:
            raise NoAnswer(
                "The replay stalled before its end. `ringprint replay` says where."
            ) from None
        self._last_state = checkpoints.last_state()
        self._is_checked = True
        self.replay = conclude()

    @property
    def instructions(self) -> int:
        return self._player.machine.instructions()

    def cpus(self) -> Entries:
        return self._player.machine.cpus()

    def offset_in_ram(self, physical: int) -> int | None:
        return physical if physical < self._script.setup.memory else None

    def restart(self) -> None:
        self._process.close()
        self._is_checked = False
        with _following_the_log():
            self._boot()

    def run(self, until: int, points: Sequence[Point], poll: Poll) -> Point | None:
        machine = self._player.machine
        if machine.has_ended or self.instructions >= min(until, self.end):
            return None
        machine.set_points(points)
        with _following_the_log():
            self._wait(self._player.resume(until), poll)
        machine.forget_count()
        return machine.point_met()

    def step(self, points: Sequence[Point]) -> Point | None:
        machine = self._player.machine
        machine.set_points([point for point in points if point.kind != PointKind.BREAK])
        with _following_the_log():
            self._player.allow_time()
            finish(self._player.step())
        return machine.point_met()

    def finish(self) -> None:
        if self._is_checked:
            return
        self.run(self.end, (), lambda: None)
        machine = self._player.machine
        ending = Checkpoints(machine, discard)
        ending.take()
        # After a stop at the last count, QEMU may have read the log's end without saying so, and
        # would wait for ever. So it goes on only if something is still to happen.
        if ending.last_state() != self._last_state and not machine.has_ended:
            machine.set_points(())
            with _following_the_log():
                self._wait(self._player.resume(self.end), lambda: None)
            ending.take()
        if ending.last_state() != self._last_state:
            raise left_the_reel()
        self._is_checked = True

    def _boot(self) -> None:
        self._process = self._owner.enter_context(QemuProcess())
        self._player = Player(self._process, self._script)
        self.ram = self._player.machine.ram

    def _wait(self, player: Player, poll: Poll) -> None:
        player.allow_time()
        while not player.has_stopped():
            try:
                poll()
            except Exception:
                player.machine.stop()
                player.machine.forget_count()
                raise


@contextmanager
def _following_the_log() -> Iterator[None]:
    try:
        yield
    except Stalled:
        raise left_the_reel() from None
