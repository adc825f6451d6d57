"""Replays that have run to their end once, and can then be taken to any instruction."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ringprint.base.errors import NoAnswer
from ringprint.base.progress import Progress
from ringprint.qemu.process import QemuProcess
from ringprint.recording.layout import Entries

if TYPE_CHECKING:
    from ringprint.engines.interface import Observed
    from ringprint.engines.whole_machine.ram import Ram

# Twice the count of instructions that have run. It is one more once the machine has done all else
# that is due, such as to change vCPUs or to take an interrupt, and is about to run the next.
Position = int
Poll = Callable[[], None]  # is called many times a second, and may raise to stop the tape

MAX_POINTS = 1024
EVERYWHERE = range(1 << 64)


class Scope(IntEnum):
    """Which instructions a scan sees, and what it calls a thread."""

    CPUS = 1  # all; a vCPU's number plus 1
    PROGRAM = 2  # those in ring 3; a thread pointer
    COMMAND = 3  # those in ring 3 of one Linux process; a Task's number


class PointKind(IntEnum):
    BREAK = 0
    WRITE = 1
    READ = 2
    ACCESS = 3


class Point(NamedTuple):
    """A breakpoint or a watchpoint."""

    kind: PointKind
    address: int
    size: int = 1


@dataclass(frozen=True)
class Lookout:
    """What a scan is to report."""

    points: Sequence[Point] = ()
    process: int = 0
    thread: int = 0  # whose every instruction `within` these addresses is wanted too
    within: range = EVERYWHERE
    is_coarse: bool = False  # far faster: only the start of each straight run of its instructions


class Sighting(NamedTuple):
    """An instruction that was begun. One that faults is seen again when it is tried again."""

    position: Position  # just before it
    thread: int
    pc: int  # 0 at a watchpoint
    point: Point | None


class Task(NamedTuple):
    """A thread of a Linux command."""

    space: int  # the number of the page that holds its page table
    thread_pointer: int
    number: int  # both count from 1, in the order of first running
    process: int
    first_stack: int  # where its program found its arguments
    born: int  # the count of its process's first instruction
    last_ran: int  # the count at which it last left its own code
    call: int  # the system call by which it did, or -1
    tid: int  # Linux's, or 0. It is known only in a run from `explore`
    cpu: int
    is_running: bool  # in its own code
    is_gone: bool
    registers: bytes  # as in a CPU_STATE


class Held(ABC):
    """A stopped machine. Nothing that is done to it changes the run, and `finish` checks that."""

    replay: "Observed"  # the first run through
    ram: "Ram"

    @abstractmethod
    def cpus(self) -> Entries:
        """A CPU_STATE for each vCPU."""

    @abstractmethod
    def offset_in_ram(self, physical: int) -> int | None: ...

    @abstractmethod
    def finish(self) -> None:
        """Runs to the end. Raises NoAnswer unless the machine is as it was the first time."""


class Reel(Held):
    """One vCPU that stops at points, and can only go on or start again."""

    start: int  # counts of instructions
    end: int

    @property
    @abstractmethod
    def instructions(self) -> int: ...

    @abstractmethod
    def restart(self) -> None: ...

    @abstractmethod
    def run(self, until: int, points: Sequence[Point], poll: Poll) -> Point | None:
        """To any state with that count, or up to a breakpoint, or just beyond a watchpoint."""

    @abstractmethod
    def step(self, points: Sequence[Point]) -> Point | None:
        """Executes an instruction or enters a handler, whatever breakpoint is in the way."""


def left_the_reel() -> NoAnswer:
    return NoAnswer(
        "QEMU did not repeat the run under the debugger, so what gdb showed may be wrong. One "
        "cause is a watchpoint on a stack that an interrupt writes to. The recording is not at "
        "fault. Try again without such a watchpoint, or record the image with --seed, which has "
        "no such limit."
    )


class Tape(Held):
    """It is wound both ways."""

    start: Position
    end: Position
    position: Position

    @abstractmethod
    def go_to(self, position: Position, poll: Poll) -> None:
        """An odd position has to be that of an instruction in the scope."""

    @abstractmethod
    def first(self, lookout: Lookout, until: Position, poll: Poll) -> list[Sighting]:
        """Runs on until it has seen something. Afterwards, `go_to` has to say where to be."""

    @abstractmethod
    def last(self, lookout: Lookout, until: Position, poll: Poll) -> list[Sighting]:
        """Runs on to `until`, and returns the latest several hundred."""

    @abstractmethod
    def shortcut_before(self, position: Position) -> Position:
        """The latest earlier position that can be reached without running."""

    @property
    @abstractmethod
    def running_cpu(self) -> int: ...

    @abstractmethod
    def tasks(self) -> list[Task]: ...


class WiredGuest(Protocol):
    """A kernel that hands its events to the harness over a serial line, and awaits answers."""

    cpus: int
    memory: int
    scope: Scope

    def options(self, process: QemuProcess, wire: str) -> list[str]:
        """QEMU's, but for its accelerator. `wire` names the line's character device."""

    def hear(self, data: bytes, ram: "Ram") -> bytes | None:
        """Returns the answer, of at most a byte, or None once the run has ended."""

    def conclude(self) -> "Observed": ...


# Plays such a guest on a tape that lives as long as the process.
Deck = Callable[[WiredGuest, QemuProcess, Progress], Tape]
