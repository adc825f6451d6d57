"""What the debugger needs of a replay, whichever engine made the recording."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

from ringprint.engines import Observed
from ringprint.recording import Event, Recording

# A moment between two instructions. Later moments have larger numbers, with gaps if need be, and
# a number stands for the same state however the replay came there.
Position = int


class Point(NamedTuple):
    """A breakpoint, which strikes before its instruction, or a watchpoint, which strikes after."""

    kind: Literal["break", "write", "read", "access"]
    address: int
    size: int = 1


class Step(NamedTuple):
    """The goal that this thread has run one instruction, as gdb sees it."""

    thread: int


Goal = Position | Event | Step | None  # None is the end of the run
GoTo = Callable[[Position], None]  # takes the replay to a position, earlier or later


class Arrived(NamedTuple):
    """At the goal, or at the first position after it if there is no such position."""


class Paused(NamedTuple):
    """At some position on the way, as was asked."""


class Hit(NamedTuple):
    point: Point
    thread: int
    before: Position  # of the instruction: the last position at which it has not yet run
    slack: int = 0  # if instructions were not counted: how much later than `before` that may be


Stop = Arrived | Paused | Hit


class Footprint(NamedTuple):
    """Where a thread was about to run an instruction."""

    position: Position
    # By gdb's numbers. Given rbp, rsp and rip, gdb steps on without the replay going there at all.
    registers: Mapping[int, int] = {}


class Ended(Exception):
    """The replay has reached its end, or QEMU has gone. `Debuggee.conclude` says which."""


class Snapshot(Protocol):
    @property
    def position(self) -> Position: ...

    def precedes(self, event: Event) -> bool: ...


Saved = TypeVar("Saved", bound=Snapshot)


@dataclass(frozen=True)
class Files:
    """What gdb loads."""

    program: bytes
    sources: Mapping[str, bytes] = field(default_factory=dict)
    root: Mapping[str, bytes] = field(default_factory=dict)  # by absolute path: gdb's sysroot
    commands: tuple[str, ...] = ()  # for gdb before it connects; never text from the recording


class Debuggee(ABC, Generic[Saved]):
    """A replay that is held. It only ever runs forwards: debug/timeline.py makes it go back.

    Threads have gdb's numbers, from 1. After Ended comes `conclude`, then `restore` or `close`.
    """

    def __init__(self, recording: Recording) -> None:
        """Starts nothing yet. Raises BadInput for a recording that cannot be debugged."""
        self.recording = recording

    @abstractmethod
    def files(self) -> Files: ...

    def find(self, name: str) -> Event | Position:
        """What `--event` and `goto` name. Raises BadInput."""
        return self.recording.find_event(name)

    # Moving.

    @abstractmethod
    def boot(self) -> Saved:
        """Runs to the first position, and saves it."""

    @property
    @abstractmethod
    def position(self) -> Position:
        """Where it is, or up to `slack` before that."""

    @property
    def slack(self) -> int:
        """Not 0 if instructions were not counted on the way here.

        From an exact position they are counted, at least as far as a Hit's slack reaches.
        """
        return 0

    def locate(self, go_to: GoTo) -> Position:
        """The exact position, despite slack. It may leave the replay anywhere."""
        return self.position

    @abstractmethod
    def run(self, goal: Goal, points: Set[Point], wants_pause: Callable[[], bool]) -> Stop:
        """Moves on by at least an instruction, so a breakpoint where it stands does not strike.

        A point that strikes on reaching the goal gives a Hit, and a watchpoint comes before a
        breakpoint. Call `wants_pause` some tens of times a second; a Step that is paused is asked
        for again. Raises Ended.
        """

    @abstractmethod
    def previous(self, thread: int, position: Position, go_to: GoTo) -> Footprint | Point | None:
        """The thread's last instruction before `position`, or None if it has run none.

        A point stands for the last time that it struck in this thread. The replay may be anywhere,
        before and after. gdb asks for each instruction of a line, so keep what is found out.
        """

    def between(self, start: Position, end: Position) -> Position:
        """About halfway in running time. It is `start` only if no position lies in between."""
        return (start + end) // 2

    @abstractmethod
    def save(self) -> Saved | None:
        """None if this position cannot be saved. A snapshot is freed when it is dropped."""

    def has_room(self, snapshots: int) -> bool:
        """Whether so many may be kept. The timeline drops some until they may."""
        return snapshots <= 64

    @abstractmethod
    def restore(self, snapshot: Saved) -> None: ...

    @abstractmethod
    def conclude(self) -> Observed:
        """After Ended: compares the replay with the recording."""

    @abstractmethod
    def close(self) -> None: ...

    # Looking. None of this changes the run.

    @property
    @abstractmethod
    def current(self) -> int:
        """The thread that runs, or whose event this is."""

    @abstractmethod
    def threads(self) -> Mapping[int, str]:
        """With the remark that `info threads` has for each."""

    @abstractmethod
    def pc(self) -> int | None:
        """Of the instruction that runs next, if a breakpoint there would strike here."""

    @abstractmethod
    def registers(self, thread: int) -> str:
        """The answer to a g packet, in gdb's default layout unless `documents` has another."""

    @abstractmethod
    def read(self, thread: int, address: int, size: int) -> bytes:
        """As much as can be read, perhaps nothing."""

    @abstractmethod
    def describe(self) -> str:
        """What the command `event` says."""

    def constant(self, address: int, size: int) -> bytes | None:
        """Memory such as code, if it is known to be the same at every Footprint with registers."""
        return None

    def accepts(self, point: Point) -> bool:
        return True

    def thread_local(self, thread: int, offset: int, module: int) -> int | None:
        """The address of a thread-local variable. `module` is that of its library's link map."""
        return None

    def documents(self) -> Mapping[str, Callable[[str], bytes | None]]:
        """What gdb may read with qXfer, such as `auxv`: for each object, its bytes by annex."""
        return {}
