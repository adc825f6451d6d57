"""One run of an interleaved machine, from its seed to its end.

A recording and its replays take the same steps, because each step's length follows from the
instruction count alone. Only the timeout comes from the host, so a replay is given the count at
which the recording's last step was to end.
"""

import secrets
import time
from collections.abc import Callable

from blake3 import blake3

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.progress import Progress
from ringprint.compare.narrowing import Changes, Instruction
from ringprint.elf.kernel_symbols import KernelSymbols
from ringprint.engines.interface import Boot
from ringprint.engines.interleaved import holds
from ringprint.engines.interleaved.boots import booted
from ringprint.engines.interleaved.linux.launcher import launch_input
from ringprint.engines.interleaved.machine import Machine, Stop
from ringprint.engines.interleaved.setup import Setup
from ringprint.engines.interleaved.steering import Guide
from ringprint.engines.searching import INSTRUCTIONS_PER_MS
from ringprint.engines.whole_machine.bisection import Pair
from ringprint.engines.whole_machine.checkpoints import Checkpoints, Sink
from ringprint.engines.whole_machine.engine import booted_files, end_address
from ringprint.engines.whole_machine.faults import plant
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording.contents import ENTROPY_BYTES, MAX_CHECKPOINTS
from ringprint.recording.context import Context, PlantedFault
from ringprint.recording.layout import STDOUT, STOPPED, Entries
from ringprint.recording.machine_outcome import PANIC_OVER, Stopped, awaits_panic

# Recordings depend on these numbers, and on `_next_checkpoint`. A step grows with the run, so that
# a short one ends promptly and a long one is seldom stopped.
_FIRST_STEP, _LONGEST_STEP = 10**6, 50 * 10**6
_SLICES_IN_A_STEP = 5 * 10**4  # at most, so that a step of tiny slices still takes a moment only

_NO_COUNT = 1 << 63
_SLOWER, _START_S = 10, 60  # the time that a replay may take, against its recording's limit
ENDINGS = {
    Stop.END: Stopped.END,
    Stop.BREAKPOINT: Stopped.UNTIL,
    Stop.POWER_OFF: Stopped.POWER_OFF,
    Stop.RESET: Stopped.RESET,
    Stop.HALTED: Stopped.HALTED,
}


def setup_of(boot: Boot) -> Setup:
    context, image = boot.context, boot.context.image
    assert image and image.machine != "microvm"  # which the context has checked
    # A command's clock is set after the boot, so that every command can start from the same one.
    epoch_ns = 0 if context.command else context.epoch_ns
    machine = context.cpus, context.memory, image.machine, epoch_ns
    return Setup(booted_files(boot), image.append, *machine, has_launcher=bool(context.command))


def entropy_of(context: Context) -> bytes:
    if not context.command:
        return b""
    if context.entropy == "seeded":
        return blake3(context.seed.to_bytes(8, "little")).digest(ENTROPY_BYTES)
    return secrets.token_bytes(ENTROPY_BYTES)


def at_start(process: QemuProcess, boot: Boot, entropy: bytes, progress: Progress) -> Machine:
    """Before the run's first instruction: power-on, or for a command the launcher's READY."""
    context = boot.context
    assert context.slice  # as every interleaved run has
    if context.command:
        machine = booted(process, find_qemu(), setup_of(boot), progress)
        machine.take_output()  # what the kernel said as it booted is no part of the run
        machine.give(launch_input(boot.image["command"], context.epoch_ns, entropy))
    else:
        machine = Machine(process, find_qemu(), setup_of(boot))
    machine.interleave(context.seed, context.slice)
    return machine


class Player:
    def __init__(
        self, process: QemuProcess, boot: Boot, entropy: bytes, progress: Progress
    ) -> None:
        context, image = boot.context, boot.context.image
        assert image and context.slice  # as every interleaved run has
        self._context, self._image = context, image
        self.machine = at_start(process, boot, entropy, progress)
        self._last_count = _NO_COUNT  # a run from explore ends there, whatever the host's time
        if context.plan is not None:
            origin, limit = self.machine.instructions, context.timeout_ms * INSTRUCTIONS_PER_MS
            self.machine.steer()
            self.machine.guide(Guide.of(context).packed(origin, limit))
            self._last_count = origin + limit
        if variation := context.variation:
            self.machine.vary(holds.packed(variation))
            self._last_count = variation.start + context.timeout_ms * INSTRUCTIONS_PER_MS
        self.process, self.ram = process, self.machine.ram
        self.flip_memory, self.flip_register = self.machine.flip_memory, self.machine.flip_register
        self.stopped: Stopped | None = None
        self.limit = self.machine.instructions  # where the latest step was to end
        self.is_planted = False
        self._longest_step = min(_LONGEST_STEP, context.slice * _SLICES_IN_A_STEP)
        self._output: list[tuple[int, bytes]] = []
        self._tail = b""  # of the serial output, in which a marker may have begun
        self._goal = end_address(boot)

    def cpus(self) -> Entries:
        return self.machine.cpus()

    def take_output(self) -> list[tuple[int, bytes]]:
        self._read_output()
        output, self._output = self._output, []
        return output

    def record(self, sink: Sink, on_step: Callable[[int], None]) -> None:
        deadline = time.monotonic() + self._context.timeout_ms / 1000

        def is_over() -> bool:
            if self._last_count != _NO_COUNT:
                return self.limit >= self._last_count
            return time.monotonic() > deadline

        self._play(sink, on_step, is_over, None)

    def replay(
        self, limit: int, fault: PlantedFault | None, sink: Sink, on_step: Callable[[int], None]
    ) -> None:
        """A perturbation strikes just after its checkpoint."""
        start = self._context.variation.start if self._context.variation else 0
        allowed_ms = self._context.timeout_ms + start / INSTRUCTIONS_PER_MS
        allowed_s = _SLOWER * allowed_ms / 1000 + _START_S
        deadline = time.monotonic() + allowed_s

        def is_over() -> bool:
            if time.monotonic() > deadline:
                raise NoAnswer(
                    f"The replay did not end within {allowed_s:.0f} s. "
                    "Try again on a host that is less busy."
                )
            return self.limit >= limit

        self._play(sink, on_step, is_over, fault)

    def begin(self, until: int) -> None:
        if not self.stopped:
            self._until = until
            self.machine.begin(until, self._goal)

    def wait(self) -> None:
        """Until the count that `begin` was given, or an ending of the machine's own."""
        while not self.stopped and (stop := self.machine.wait()) != Stop.COUNT:
            self.stopped = ENDINGS.get(stop)
            self.begin(self._until)

    def _play(
        self,
        sink: Sink,
        on_step: Callable[[int], None],
        is_over: Callable[[], bool],
        fault: PlantedFault | None,
    ) -> None:
        machine, checkpoints = self.machine, Checkpoints(self, sink)
        machine.log_events(sink)
        origin = machine.instructions
        due = origin or self._next_checkpoint(0, 0)  # at power-on there is nothing to hash
        while not self.stopped:
            if machine.instructions >= due:
                self._take(checkpoints)
                if fault and fault.event == checkpoints.count - 1:
                    plant(self, fault)
                    self.is_planted = True
                due = self._next_checkpoint(due, origin)
            doublings = ((machine.instructions - origin) // (16 * _FIRST_STEP)).bit_length()
            step = min(_FIRST_STEP << doublings, self._longest_step)
            self.limit = min(due, machine.instructions + step, self._last_count)
            self.begin(self.limit)
            self.wait()
            self._read_output()
            on_step(machine.instructions - origin)
            if not self.stopped and is_over():
                self.stopped = Stopped.LIMIT
        self._output.append((STOPPED, self.stopped.encode()))
        self._take(checkpoints)
        checkpoints.wait()

    def _take(self, checkpoints: Checkpoints) -> None:
        if checkpoints.count == MAX_CHECKPOINTS:
            raise BadInput(
                f"The run is past the limit of {MAX_CHECKPOINTS:,} checkpoints. "
                "Raise image.checkpoint_every."
            )
        checkpoints.take()

    def _next_checkpoint(self, last: int, origin: int) -> int:
        """By default close at first, for short runs, and in the end in step with the run."""
        run = last - origin
        usual = max(4 * 10**6, min(run, 10**9), run // 16)
        return last + (self._image.checkpoint_every or usual)

    def _read_output(self) -> None:
        """Ends an image's run at its marker, or once Linux has finished a panic."""
        output = self.machine.take_output()
        self._output += output
        if self._context.command or not output:
            return
        text = self._tail + b"".join(data for channel, data in output if channel == STDOUT)
        marker = self._image.end_marker
        if marker and marker in text:
            self.stopped = self.stopped or Stopped.UNTIL
        elif PANIC_OVER in text and not awaits_panic(marker):
            self.stopped = self.stopped or Stopped.PANIC
        self._tail = text[-max(len(marker or b""), len(PANIC_OVER)) :]


class InterleavedPair(Pair):
    """Every count is one state here, so both sides can be taken to any."""

    def __init__(
        self, players: list[Player], start: int, fault: PlantedFault, symbols: KernelSymbols
    ) -> None:
        clean, perturbed = self._players = players
        self.go_to(start)
        super().__init__(clean.machine, perturbed.machine, fault, symbols)

    def go_to(self, instructions: int) -> bool:
        for player in self._players:
            player.begin(instructions)
        for player in self._players:
            player.wait()
        return True  # one that has ended before then differs in its count

    def step_through(self, alike: int, unlike: int) -> Instruction | None:
        clean = self._players[0].machine
        self.go_to(alike)
        for count in range(alike, unlike):
            states = clean.cpus()
            self.go_to(count + 1)
            if (changes := self.changes()) != Changes():
                cpu = clean.running_cpu
                return self._instruction(states[cpu], cpu, changes, stalled=False)
        return None
