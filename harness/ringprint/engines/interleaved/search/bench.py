"""A machine that runs a command's set-up once, and then one schedule after another."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.halt import Halt, Halted
from ringprint.base.progress import silent
from ringprint.engines.interface import Boot
from ringprint.engines.interleaved.machine import Machine, Stop
from ringprint.engines.interleaved.player import at_start, entropy_of
from ringprint.engines.interleaved.steering import Account, Guide
from ringprint.engines.searching import INSTRUCTIONS_PER_MS
from ringprint.qemu.process import QemuProcess
from ringprint.recording.contents import GENERAL
from ringprint.recording.ending import read_ending
from ringprint.recording.layout import REPORT, STDOUT

_STEP = 10**7  # instructions between looks at the halt
_SAMPLES, _SAMPLE_STEP = 400, 50_000
_SPINNING_STATES = 24  # of the registers, at most

NoteListener = Callable[[int, bytes], None]


@dataclass(frozen=True)
class Trial:
    stop: Stop  # COUNT if it came to its limit
    instructions: int  # with the set-up
    account: Account
    stdout: bytes
    report: bytes  # the launcher's


class Bench(ExitStack):
    """The set-up is all that comes before the command first makes a thread or a process."""

    machine: Machine

    def __init__(self, boot: Boot, halt: Halt | None = None) -> None:
        super().__init__()
        self._boot, self._halt = boot, halt or Halt()
        self.limit = boot.context.timeout_ms * INSTRUCTIONS_PER_MS
        self._is_marked = False

    def run(self, guide: Guide, on_note: NoteListener | None = None) -> Trial:
        if self._is_marked:
            self.machine.rewind()
        else:
            self._set_up()
        machine = self.machine
        machine.on_note = on_note
        machine.guide(guide.packed(self._origin, self.limit))
        stop = self._run_on()
        account = Account.unpack(machine.account())
        output = self._early_output + machine.take_output()
        # QEMU does not forget that it was asked for a reset.
        self._is_marked = stop in (Stop.END, Stop.COUNT)
        stdout, report = _of(STDOUT, output), _of(REPORT, output)
        return Trial(stop, machine.instructions - self._origin, account, stdout, report)

    def is_at_work(self) -> bool:
        """After a run that came to its limit: whether its threads do more than spin or wait."""
        machine, states = self.machine, set()
        for _ in range(_SAMPLES):
            machine.run(machine.instructions + _SAMPLE_STEP)
            cpus = machine.cpus()
            states.update(cpus[cpus["cs"] % 4 == 3][list(GENERAL)].tolist())
        machine.take_output()
        self._is_marked = False  # it may have been reset since
        return len(states) > _SPINNING_STATES

    def _set_up(self) -> None:
        self.close()
        boot, process = self._boot, self.enter_context(QemuProcess())
        self.machine = machine = at_start(process, boot, entropy_of(boot.context), silent)
        self._origin = machine.instructions
        machine.steer(watches=True)
        stop = self._run_on()
        self._early_output = machine.take_output()
        if stop == Stop.COUNT:
            raise NoAnswer(
                f"The command made no thread or process in {self.limit:,} instructions. "
                "If it needs more, raise --timeout."
            )
        if stop != Stop.BRANCH:
            ending = read_ending(_of(REPORT, self._early_output), boot.image["command"])
            raise BadInput(
                "The command made no thread or process, so it has only one schedule"
                f"{f' ({ending.description})' if ending else ''}. Check its arguments, or "
                "use `ringprint run`."
            )
        machine.mark()

    def _run_on(self) -> Stop:
        machine, end, stop = self.machine, self._origin + self.limit, Stop.COUNT
        while stop == Stop.COUNT and machine.instructions < end:
            if self._halt.has_struck:
                raise Halted
            stop = machine.run(min(end, machine.instructions + _STEP))
        return stop


def _of(channel: int, output: list[tuple[int, bytes]]) -> bytes:
    return b"".join(data for each, data in output if each == channel)
