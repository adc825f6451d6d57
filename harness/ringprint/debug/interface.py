"""What the server needs of a replay, whatever was recorded and however it is held."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ringprint.debug.registers import Description, Registers
from ringprint.engines import Observed
from ringprint.engines.tape import EVERYWHERE, Point, Poll
from ringprint.recording import Event, Recording


class Ended(Exception):
    """The replay has reached its end. `Timeline.conclude` says how."""


class Interrupted(Exception):
    """A Poll raises this when the user wants the replay to stop."""


class Stop(NamedTuple):
    reason: Literal["step", "point", "interrupt", "start"]
    point: Point | None = None


@dataclass(frozen=True)
class Files:
    """What gdb loads. The names may be a stranger's."""

    program: bytes | memoryview
    root: Mapping[str, bytes | memoryview] = field(default_factory=dict)  # by absolute path
    links: Mapping[str, str] = field(default_factory=dict)  # likewise


class Scene(ABC):
    """The threads and the memory at one moment. Threads have gdb's numbers, from 1."""

    @property
    @abstractmethod
    def current(self) -> int:
        """The thread that runs, or whose event this is."""

    @property
    @abstractmethod
    def threads(self) -> Mapping[int, str]:
        """With the remark that `info threads` has for each."""

    @abstractmethod
    def registers(self, thread: int) -> Registers:
        """Those that are known."""

    @abstractmethod
    def read(self, thread: int, address: int, size: int) -> bytes:
        """Up to the end of a page, or nothing."""

    @abstractmethod
    def is_running(self, thread: int) -> bool:
        """Whether it is on a vCPU, and in the code that is being debugged."""

    def pc(self, thread: int) -> int:
        return self.registers(thread)["rip"]

    def errno_location(self, thread: int) -> int | None:
        return None

    def thread_local(self, thread: int, offset: int, link_map: int) -> int | None:
        return None

    def auxiliary_vector(self) -> bytes:
        return b""

    def own_frame(self) -> int | None:
        """The pc of the current thread's innermost frame that is the user's, if it is a caller."""
        return None

    def tape_thread(self, thread: int) -> int:
        """What a Sighting calls it."""
        return thread

    def resumes_within(self, thread: int) -> range:
        """Where it next runs an instruction of the frame that gdb sees."""
        return EVERYWHERE

    def left_within(self, thread: int) -> range:
        """Likewise, where it last did."""
        return EVERYWHERE


class Timeline(ABC):
    """Whatever moves it raises Ended at the end of the run. Then call `conclude`."""

    recording: Recording
    description: Description
    event: Event | None = None  # where it is, if `go_to` has taken it there
    goes_back: bool
    addresses = EVERYWHERE  # that may have a point
    _scene: Scene | None = None

    @property
    def has_ended(self) -> bool:
        return self._scene is None

    @property
    def scene(self) -> Scene:
        """Raises Ended if it has."""
        if self._scene is None:
            raise Ended
        return self._scene

    @abstractmethod
    def files(self) -> Files: ...

    @abstractmethod
    def go_to(self, name: str, poll: Poll) -> None:
        """CPU:ID, start or end. Raises BadInput, or NoAnswer if the replay never gets there."""

    @abstractmethod
    def describe(self) -> str:
        """Where it is."""

    @abstractmethod
    def run(self, points: Sequence[Point], poll: Poll) -> Stop: ...

    @abstractmethod
    def step(self, thread: int, points: Sequence[Point], poll: Poll, *, is_alone: bool) -> Stop:
        """One instruction. Others may run first, and stop at `points` unless it `is_alone`.

        gdb steps a thread alone to get it past a breakpoint, and can take no other's stop then.
        So the next move in that direction begins with the points that were skipped.
        """

    def forget_skipped(self) -> None:  # noqa: B027
        """The user has seen where such a step ended, and expects to go on from there."""

    def run_back(self, points: Sequence[Point], poll: Poll) -> Stop:
        raise NotImplementedError

    def step_back(
        self, thread: int, points: Sequence[Point], poll: Poll, *, is_alone: bool
    ) -> Stop:
        raise NotImplementedError

    @abstractmethod
    def conclude(self) -> Observed:
        """Lets the replay run to its end, if it has not yet."""


def never_stop() -> None:
    """A Poll."""
