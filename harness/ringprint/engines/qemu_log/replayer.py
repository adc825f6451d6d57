"""Replays an image from QEMU's log. It is told where to stop, and nothing of what to find."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ringprint.base.errors import NoAnswer
from ringprint.compare.narrowing import Changes, Instruction
from ringprint.elf.kernel_symbols import KernelSymbols
from ringprint.engines.qemu_log.machine import Machine, Setup
from ringprint.engines.whole_machine.bisection import Pair
from ringprint.engines.whole_machine.checkpoints import Checkpoints, Sink
from ringprint.engines.whole_machine.faults import plant
from ringprint.engines.whole_machine.multiboot import clear_slack
from ringprint.qemu.find import Qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording.context import PlantedFault

# QEMU's main loop sleeps through some events of the log until something wakes it, as a question
# does. Those events gather at checkpoints, so questions come faster as one nears.
# With a disk they come anywhere. Without one, asking often only slows QEMU down.
_SHORTEST_POLL_S, _LONGEST_POLL_S, _DISK_POLL_S = 0.001, 0.25, 0.02
_INSTRUCTIONS_PER_S = 4 * 10**8
# A replay has stalled once QEMU has answered twice this often with the same count, and has read no
# more of its log in the second half. Counting answers, not seconds, keeps a busy or suspended host
# from passing for a stall.
_PATIENCE = 750
_SLOWER, _START_S = 10, 60  # the time that a replay may take, against its recording's limit


class Stalled(Exception):
    """The guest has left the log: it waits for an event that is not next, or QEMU gave up."""


@dataclass(frozen=True)
class Script:
    """All that a replay is given."""

    qemu: Qemu
    setup: Setup
    log: Callable[[], Iterable[bytes]]
    stops: Sequence[int]  # the checkpoints' instruction counts. The last is the end of the log
    timeout_s: float  # the recording's


class Player:
    """Sets a replay going, for `finish` to wait for. Raises Stalled where it cannot go on."""

    def __init__(self, process: QemuProcess, script: Script) -> None:
        self.machine = Machine(process, script.qemu, script.setup, script.log())
        self._end = script.stops[-1]
        self._limit_s = _SLOWER * script.timeout_s + _START_S
        self.allow_time()
        self._goal: int | None = None  # while it moves
        self._seen = self._answers = 0
        self._read: list[str] = []
        self._asked: int | None = None
        if script.setup.multiboot:  # whose first checkpoint is at its entry
            finish(self.go_to(script.stops[0]))
            clear_slack(self.machine, script.setup.multiboot)

    def go_to(self, instructions: int) -> "Player":
        """To any state with that count, but for the last count to the very end of the log."""
        is_new, self._asked = instructions != self._asked, instructions
        with self._noticing_stalls():
            if is_new and (instructions >= self._end or instructions > self.machine.instructions()):
                self.resume(instructions)
        return self

    def resume(self, until: int) -> "Player":
        """As `go_to`, for a count that lies ahead."""
        with self._noticing_stalls():
            self._begin(until)
            self.machine.resume(None if until >= self._end else until)
        return self

    def allow_time(self) -> None:
        """As much as a whole replay may take, from now."""
        self._deadline = time.monotonic() + self._limit_s

    def step(self) -> "Player":
        with self._noticing_stalls():
            self._begin(0)
            self.machine.begin_step()
        return self

    def has_stopped(self) -> bool:
        """Waits for a moment at most."""
        if self._goal is None:
            return True
        pause_s = 0 if self._answers else (self._goal - self._seen) / _INSTRUCTIONS_PER_S
        longest_s = _DISK_POLL_S if self.machine.has_disk else _LONGEST_POLL_S
        with self._noticing_stalls():
            if self.machine.stops_within(min(max(pause_s, _SHORTEST_POLL_S), longest_s)):
                self._goal = None
                return True
            now = self.machine.instructions()
        self._seen, self._answers = now, self._answers + 1 if now == self._seen else 0
        if self._answers and self._answers % _PATIENCE == 0:
            read = self.machine.process.positions_in(self.machine.log)
            if self._answers > _PATIENCE and read == self._read:
                raise Stalled
            self._read = read
        if time.monotonic() > self._deadline:
            raise NoAnswer(
                f"The replay did not end within {self._limit_s:.0f} s. "
                "Try again on a host that is less busy."
            )
        return False

    def _begin(self, goal: int) -> None:
        if self.machine.has_ended:
            raise Stalled
        self._goal, self._answers = goal, 0

    @contextmanager
    def _noticing_stalls(self) -> Iterator[None]:
        try:
            yield
        except NoAnswer:
            process = self.machine.process
            if process.has_given_up and "replay" in process.last_words().lower():
                raise Stalled from None
            raise


def finish(*players: Player) -> None:
    """Waits until all have stopped. They run side by side."""
    moving = list(players)
    while moving:
        moving = [player for player in moving if not player.has_stopped()]


@dataclass(frozen=True)
class Played:
    seconds: float
    stalled: bool
    is_planted: bool


def replay(script: Script, fault: PlantedFault | None, sink: Sink) -> Played:
    """Gives `sink` the three components. A perturbation strikes just after its checkpoint."""
    stalled = is_planted = False
    started = time.monotonic()
    with QemuProcess() as process, ExitStack() as at_end:
        try:
            player = Player(process, script)
            checkpoints = Checkpoints(player.machine, sink)
            at_end.callback(checkpoints.wait)
            for number, stop in enumerate(script.stops):
                finish(player.go_to(stop))
                checkpoints.take()
                if fault and number == fault.event:
                    plant(player.machine, fault)
                    is_planted = True
        except Stalled:
            stalled = True
    return Played(time.monotonic() - started, stalled, is_planted)


class LogPair(Pair):
    def __init__(
        self,
        script: Script,
        fault: PlantedFault,
        symbols: KernelSymbols,
        *processes: QemuProcess,
    ) -> None:
        clean, perturbed = self._players = [Player(process, script) for process in processes]
        self._clean, self._stops = clean.machine, frozenset(script.stops)
        self.return_to(script.stops[fault.event])
        super().__init__(clean.machine, perturbed.machine, fault, symbols)

    def go_to(self, instructions: int) -> bool:
        """A count may have several states. Stepping into it gives the first, on both sides."""
        is_stop = instructions in self._stops
        try:
            finish(*(player.go_to(instructions - (not is_stop)) for player in self._players))
            while not is_stop and self._clean.instructions() < instructions:
                finish(*(player.step() for player in self._players))
        except Stalled:
            return False
        return True

    def step_through(self, alike: int, unlike: int) -> Instruction | None:
        self.return_to(alike)
        while (state := self._clean.cpu())["instructions"] <= unlike and not self._clean.has_ended:
            try:
                finish(*(player.step() for player in self._players))
                changes, stalled = self.changes(), False
            except Stalled:
                changes, stalled = Changes(), True
            if stalled or changes != Changes():
                return self._instruction(state, 0, changes, stalled)
        return None
