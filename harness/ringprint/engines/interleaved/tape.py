"""A tape on an interleaved machine. It goes back by rewinding to a mark and running on again.

plugin/lookout.c and plugin/tasks.h have the other end of the formats here.
"""

import struct
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from blake3 import blake3

from ringprint.base.errors import NoAnswer
from ringprint.base.progress import Progress
from ringprint.engines.interface import Boot, Observed
from ringprint.engines.interleaved.link import check_qemu
from ringprint.engines.interleaved.machine import Machine, Stop
from ringprint.engines.interleaved.player import Player, setup_of
from ringprint.engines.interleaved.setup import Setup, counting_options
from ringprint.engines.tape import (
    Deck,
    Lookout,
    Poll,
    Position,
    Scope,
    Sighting,
    Tape,
    Task,
    WiredGuest,
)
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording.contents import GENERAL, REGISTER_BYTES
from ringprint.recording.layout import Entries
from ringprint.recording.machine_outcome import Stopped

_STRIDE, _NEAR = 10**7, 2 * 10**4  # the most and the fewest instructions between two new marks
_MOST_MARKS, _MOST_SAVED_BYTES = 64, 1 << 30
_MOST_WITNESSES = 256
_WITNESSED = [name for name in GENERAL if name != "rsp"]  # which no pending fault changes
_WIRED_SLICE = 10**6  # such a guest's vCPUs hand over by themselves, with `pause`
_WIRED_SILENCE = 10**10  # instructions, though it speaks every 10⁸
_HALTS = (Stop.POWER_OFF, Stop.RESET, Stop.HALTED)

_QUESTION = struct.Struct("=5Q3?xI")
_POINT = struct.Struct("=3Q")
_SIGHTING = struct.Struct("=3Qq")
_TASK = struct.Struct(f"=7QqI4B{REGISTER_BYTES}s")


class MachineTape(Tape):
    """A machine with a disk cannot be marked, so `restart` gives a new one to go back."""

    def __init__(
        self,
        machine: Machine,
        setup: Setup,
        scope: Scope,
        restart: Callable[[], Machine] | None = None,
    ) -> None:
        self._machine, self._setup, self._scope, self._restart = machine, setup, scope, restart
        self.ram = machine.ram
        self.start = self.position = 2 * machine.instructions
        self._is_exact = True  # or else it is somewhat before `position`
        self._answers: list[tuple[int, int]] = []  # on the wire: each byte, after its count
        self._marks = [self.start]
        self._witnesses: dict[int, bytes] = {}  # by count
        if scope == Scope.COMMAND:  # whose threads have to be followed from their start
            machine.look_out(scope)
        if not restart:
            machine.mark()

    def note_progress(self) -> None:
        """Now and then during the first run."""
        self.position = 2 * self._machine.instructions
        self._mark_if_further(_STRIDE)
        if self._marks[-1] == self.position:
            self._witness()

    def answer(self, byte: int) -> None:
        """During the first run. Later ones get the same byte at the same count."""
        self._answers.append((self._machine.instructions, byte))
        self._machine.send_serial(byte)

    def note_end(self, replay: Observed, *, is_halted: bool = False) -> None:
        """`is_halted` if it took one more attempt at an instruction to end the run."""
        self.replay, self._is_halted = replay, is_halted
        self.end = self.position = 2 * self._machine.instructions
        self._is_exact = not is_halted
        self._last_state = self._state()
        if self._scope != Scope.COMMAND:
            self._machine.look_out(self._scope)

    def go_to(self, position: Position, poll: Poll) -> None:
        if position < self.position + (not self._is_exact):
            self._rewind(bisect_right(self._marks, position) - 1)
        count = position // 2
        while left := count - self._machine.instructions:
            # Marks crowd towards the goal, since the next one is likely to be just before it.
            self._run(min(count - (left // 8 if left > _NEAR else 0), count - left + _STRIDE))
            if self._machine.instructions < count:
                self._mark_if_further(_NEAR)
                poll()
        if position > self.position:
            self._machine.scan(count + 1, _QUESTION.pack(0, 0, 0, 0, 0, False, False, True, 0))
            self.position = position

    def first(self, lookout: Lookout, until: Position, poll: Poll) -> list[Sighting]:
        return next(self._scan(lookout, until, poll, stops=True), [])

    def last(self, lookout: Lookout, until: Position, poll: Poll) -> list[Sighting]:
        latest = deque(self._scan(lookout, until, poll, stops=False), maxlen=1)
        return latest[0] if latest else []

    def shortcut_before(self, position: Position) -> Position:
        return self._marks[max(bisect_left(self._marks, position) - 1, 0)]

    def cpus(self) -> Entries:
        return self._machine.cpus()

    @property
    def running_cpu(self) -> int:
        return self._machine.running_cpu

    def tasks(self) -> list[Task]:
        tasks, cpus = [], self.cpus()
        for *facts, is_listed, registers in _TASK.iter_unpack(self._machine.tasks()):
            task = Task._make([*facts, registers])
            if task.is_running:
                task = task._replace(registers=cpus[task.cpu].tobytes()[-REGISTER_BYTES:])
            tasks += [task] * is_listed
        return tasks

    def offset_in_ram(self, physical: int) -> int | None:
        offsets = (physical, physical - (2 << 30))
        inside = (offset for offset in offsets if 0 <= offset < self._setup.memory)
        return next((at for at in inside if self._setup.physical(at) == physical), None)

    def finish(self) -> None:
        self.go_to(self.end, lambda: None)
        if self._is_halted:
            self._machine.run(self.end // 2 + 1)
            self._is_exact = False
        if self._state() != self._last_state:
            raise _left_the_run()

    def _state(self) -> tuple[bytes, bytes]:
        digest = blake3()
        for extent in self.ram.touched():
            pages = self.ram.pages[extent.start : extent.stop]
            for number in np.flatnonzero(pages.any(axis=1)).tolist():
                digest.update(struct.pack("=Q", extent.start + number) + pages[number].tobytes())
        return digest.digest(), self.cpus().tobytes()

    def _scan(
        self, lookout: Lookout, until: Position, poll: Poll, *, stops: bool
    ) -> Iterator[list[Sighting]]:
        if not self._is_exact:
            self.go_to(self.position, poll)
        addresses = lookout.within.start, lookout.within.stop - 1
        flags = lookout.is_coarse, stops, False
        subject = lookout.process, lookout.thread, *addresses, self.position
        question = _QUESTION.pack(*subject, *flags, len(lookout.points))
        question += b"".join(_POINT.pack(*point) for point in lookout.points)
        while (now := self._machine.instructions) < until // 2:
            self._mark_if_further(_STRIDE)
            seen = [
                Sighting(position, thread, pc, None if point < 0 else lookout.points[point])
                for position, thread, pc, point in _SIGHTING.iter_unpack(
                    self._run(min(until // 2, now + _STRIDE), question)
                )
            ]
            if seen and seen[-1].position > self.position:  # an instruction that faulted
                self.position, self._is_exact = seen[-1].position, False
            if seen:
                yield seen
            if self._machine.instructions < until // 2:
                poll()

    def _run(self, count: int, question: bytes = b"") -> bytes:
        """Up to that count, or less far. Returns the sightings."""
        machine, seen = self._machine, b""
        at = bisect_right(self._answers, (machine.instructions, 255))
        due, byte = self._answers[at] if at < len(self._answers) else (count + 1, 0)
        until = min(count, due, *(n for n in self._witnesses if n > machine.instructions))
        if question:
            stop, seen = machine.scan(until, question)
        else:
            stop = machine.run(until)
        if stop == Stop.COUNT:
            self._witness()
        if machine.instructions == due:
            machine.send_serial(byte)
        machine.take_output()
        self.position, self._is_exact = 2 * machine.instructions, True
        if stop in _HALTS and self.position < self.end:
            raise _left_the_run()
        return seen

    def _witness(self) -> None:
        """Holds the registers against any earlier visit's, so that gdb is not misled for long."""
        cpus = self.cpus()
        state = b"".join(cpus[name].tobytes() for name in _WITNESSED)
        if self._witnesses.setdefault(self._machine.instructions, state) != state:
            raise _left_the_run()
        if len(self._witnesses) > _MOST_WITNESSES:
            del self._witnesses[next(iter(self._witnesses))]

    def _rewind(self, mark: int) -> None:
        if self._restart:
            self._machine = self._restart()
            self._machine.look_out(self._scope)
            self.ram = self._machine.ram
        else:
            self._machine.rewind(mark)
        del self._marks[mark + 1 :]
        self.position, self._is_exact = self._marks[mark], True

    def _mark_if_further(self, instructions: int) -> None:
        marks, now = self._marks, self.position
        if self._restart or now % 2 or now - marks[-1] < 2 * instructions:
            return
        marks.append(now)
        saved_bytes = self._machine.mark()
        while len(marks) > (2 if saved_bytes > _MOST_SAVED_BYTES else _MOST_MARKS):
            # The further back, the wider the gaps may be.
            inner = range(1, len(marks) - 1)
            least = min(inner, key=lambda n: (marks[n + 1] - marks[n - 1]) / (now - marks[n - 1]))
            saved_bytes = self._machine.forget(least)
            del marks[least]


def _left_the_run() -> NoAnswer:
    return NoAnswer(
        "After going back, the machine did not repeat the run, so what gdb showed may be "
        "wrong. Going back empties the vCPUs' TLBs, which a guest notices if it uses a stale "
        "entry. The recording is not at fault. Try again, and stop at other places."
    )


def play_interleaved(
    boot: Boot,
    start: Callable[[QemuProcess], Player],
    play: Callable[[Player, Callable[[], None]], Observed],
    process: QemuProcess,
) -> Tape:
    """`play` replays with a player, and calls back after each step."""
    setup, current = setup_of(boot), process.enter_context(QemuProcess())

    def restart() -> Machine:
        nonlocal current
        current.close()
        current = process.enter_context(QemuProcess())
        return start(current).machine

    player = start(current)
    scope = Scope.COMMAND if boot.context.command else Scope.CPUS
    tape = MachineTape(player.machine, setup, scope, restart if "disk" in setup.inputs else None)
    replay = play(player, tape.note_progress)
    player.machine.log_events(lambda *_: None)
    tape.note_end(replay, is_halted=player.stopped in (Stopped.HALTED, Stopped.RESET))
    return tape


@dataclass(frozen=True)
class _WiredSetup(Setup):
    own_options: tuple[str, ...] = ()

    def options(self) -> list[str]:
        return [*self.own_options, *counting_options()]


def find_deck() -> Deck | None:
    qemu = find_qemu()
    try:
        check_qemu(qemu)
    except NoAnswer:
        return None
    return _play_wired


def _play_wired(guest: WiredGuest, process: QemuProcess, progress: Progress) -> Tape:
    options = tuple(guest.options(process, "serial"))
    setup = _WiredSetup({}, "", guest.cpus, guest.memory, has_wire=True, own_options=options)
    machine = Machine(process, find_qemu(), setup)
    machine.interleave(0, _WIRED_SLICE)
    machine.run(_WIRED_SILENCE)  # past the firmware, whose own memory no rewind restores
    tape, heard_at = MachineTape(machine, setup, guest.scope), 0
    while machine.instructions - heard_at < _WIRED_SILENCE:
        for _, data in machine.take_output():
            heard_at = machine.instructions
            if (answer := guest.hear(data, machine.ram)) is None:
                tape.note_end(guest.conclude())
                return tape
            for byte in answer:
                tape.answer(byte)
        tape.note_progress()
        progress(f"{machine.instructions // 10**6:,} million instructions")
        if machine.run(machine.instructions + _STRIDE) in _HALTS:
            break
    raise NoAnswer(
        "The guest stopped before the end of its run, so it cannot be debugged. Check that "
        "the recording replays with `ringprint replay`."
    )
