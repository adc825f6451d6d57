"""An unmodified image as gdb is to see it: its kernel, with a thread for each vCPU."""

from collections.abc import Mapping

from ringprint.debug.interface import Files, Scene
from ringprint.debug.paging import Space
from ringprint.debug.registers import Description, Registers, unpacked
from ringprint.debug.travel import Travel, diverged_before
from ringprint.elf.kernels import is_elf
from ringprint.engines.tape import Held, Poll, Position, Tape
from ringprint.recording import Event, Recording
from ringprint.recording.slices import LinuxCall, Slice

_NARROW_ELF = b"\x7fELF\1"


class ImageScene(Scene):
    def __init__(self, tape: Held, current: int) -> None:
        self._tape, self._current = tape, current
        self._cpus = {n: unpacked(cpu.tobytes()) for n, cpu in enumerate(tape.cpus(), 1)}

    @property
    def current(self) -> int:
        return self._current

    @property
    def threads(self) -> Mapping[int, str]:
        return {number: f"vCPU {number - 1}" for number in self._cpus}

    def registers(self, thread: int) -> Registers:
        return self._cpus[thread]

    def read(self, thread: int, address: int, size: int) -> bytes:
        return Space.of(self._tape, self._cpus[thread]).read(address, size)

    def is_running(self, thread: int) -> bool:
        return True


class ImageTravel(Travel):
    def __init__(self, recording: Recording, tape: Tape) -> None:
        super().__init__(recording, tape)
        self.description = kernel_description(recording)

    def files(self) -> Files:
        return kernel_files(self.recording)

    def describe(self) -> str:
        return describe_moment(self)

    def _look(self, tape_thread: int | None) -> Scene:
        return ImageScene(self.tape, tape_thread or self.tape.running_cpu + 1)

    def _reach(self, name: str, event: Event, poll: Poll) -> Scene:
        ends = {"start": self.first, "end": self.last}
        self.tape.go_to(ends[name] if name in ends else position_of(event, self.tape), poll)
        return self._look(None if name in ends else event.cpu + 1)


def kernel_description(recording: Recording) -> Description:
    return Description(is_kernel=True, is_wide=not recording.symbol_file.startswith(_NARROW_ELF))


def kernel_files(recording: Recording) -> Files:
    return Files(recording.symbol_file if is_elf(recording.symbol_file) else b"")


def position_of(event: Event, tape: Tape) -> Position:
    """Of an interleaved run's event: a slice is about to begin, and a call has just been made."""
    entry = event.entry
    assert isinstance(entry, Slice | LinuxCall)  # such a run has no others
    position = 2 * (entry.instructions + isinstance(entry, LinuxCall))
    if not tape.start <= position <= tape.end:
        raise diverged_before(event)
    return position


def describe_moment(travel: Travel) -> str:
    event, count = travel.event, (travel.tape.position - travel.tape.start) // 2
    if travel.tape.position == travel.last:
        return describe_end(travel.recording)
    if travel.tape.position == travel.first:
        return "At the start."
    if event:
        return f"At event {event.cpu}:{event.id}: {event.describe()}"
    return f"Between events, after {count:,} instructions of the run."


def describe_end(recording: Recording) -> str:
    return f"At the end: {recording.summary.outcome.description}"
