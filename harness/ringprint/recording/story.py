"""story.json: how a failure that a search found comes about, in words and in structured form."""

import json
from dataclasses import asdict, dataclass
from functools import cache

from pydantic import TypeAdapter

from ringprint.base import canonical

MAX_STORY_BYTES = 16 << 20


@dataclass(frozen=True)
class StoryFrame:
    function: str | None
    file: str | None
    line: int | None


@dataclass(frozen=True)
class StoryLine:
    thread: int
    action: str  # a phrase that follows "thread N"
    is_preemption: bool = False
    file: str | None = None
    line: int | None = None
    source: str | None = None
    is_unusual: bool = False  # no preemption, but something else that the failure needs
    operation: str | None = None  # read, write, update, fence, switch, gap, end, or a call's name
    variable: str | None = None
    value: str | None = None
    before_event: tuple[int, int] | None = None  # the next on its CPU, as the CPU and an id
    conflicts: tuple[int, ...] = ()  # the earlier lines of other threads whose order matters to it
    stack: tuple[StoryFrame, ...] = ()  # from the innermost call out
    block: str | None = None  # the name of the StoryBlock that the variable lies in
    is_key: bool = False  # the ending, a departure, or one of the two steps whose order decides


@dataclass(frozen=True)
class StoryBlock:
    """A block of the heap, and who allocated it."""

    name: str  # such as "block 1"
    size: int
    thread: int
    file: str | None
    line: int | None
    stack: tuple[StoryFrame, ...]


@dataclass(frozen=True)
class PassingSchedule:
    """One that was run and passed. It is the failing one, up to the ordering that it changes."""

    description: str
    lines: tuple[StoryLine, ...]
    plan: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Unmet:
    """A key of [expect] that the run did not meet."""

    name: str
    expected: str
    actual: str


@dataclass(frozen=True)
class Story:
    lines: tuple[StoryLine, ...]
    passing: PassingSchedule | None = None
    schedules_tried: int = 0  # in the search for `passing`
    unmet: tuple[Unmet, ...] = ()
    blocks: tuple[StoryBlock, ...] = ()

    def encode(self) -> bytes:
        return json.dumps(asdict(self), separators=(",", ":")).encode()

    @staticmethod
    def decode(data: bytes) -> "Story":
        """Raises ValueError for what is no story."""
        if len(data) > MAX_STORY_BYTES:
            raise ValueError(f"it exceeds {MAX_STORY_BYTES >> 20} MiB")
        story = _adapter().validate_python(canonical.loads(data))
        for lines in (story.lines, story.passing.lines if story.passing else ()):
            if any(
                not 0 <= other < at for at, each in enumerate(lines) for other in each.conflicts
            ):
                raise ValueError("a line conflicts with one that is not before it")
        return story


_adapter = cache(lambda: TypeAdapter(Story))
