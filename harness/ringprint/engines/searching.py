"""What an engine that can search is asked, and what it answers."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntFlag
from typing import Literal, NamedTuple, Protocol

from ringprint.base.errors import BadInput
from ringprint.base.halt import Halt
from ringprint.engines.notes import Notes
from ringprint.recording.context import Variation
from ringprint.recording.layout import ENDLESS_SPIN, OutcomeKind

ROUND_SCHEDULES = 500  # of run-time 1
STEPS_PER_MS = 1000  # of the timeout, where one thread runs at a time
# Of a command's, which counts instructions so that a search and its recordings agree on it.
INSTRUCTIONS_PER_MS = 25 * STEPS_PER_MS
STRATEGIES = ("mix", "random", "pct", "pos", "surw", "reads-from", "pause", "values", "exhaustive")
MAX_EXHAUSTIVE_THREADS = 64
MAX_EXHAUSTIVE_MOVES = 16384
COMMAND_STRATEGIES = ("mix", "random", "pct", "pos", "pause")
IMAGE_STRATEGIES = ("mix", "random", "pause")

Stop = Literal["time", "interrupt"]  # what ended a search before its last schedule


class Gap(IntFlag):
    """Why an exhaustive search may have left schedules out."""

    LENGTH = 1
    THREADS = 2
    LOOP = 4
    CLOCK = 8
    UNSTOPPABLE = 16
    SET_UP = 32


class Coverage(NamedTuple):
    """How far an exhaustive search has come."""

    is_finished: bool = False
    has_met_bound: bool = False  # so that there are schedules with more preemptions
    repeats: int = 0  # runs that another stands for, which count as no schedules
    gaps: Gap = Gap(0)
    gap_pc: int = 0


class Symptom(NamedTuple):
    """Two runs fail the same way if these are equal."""

    outcome: int
    cause: int
    status: int
    has_wrong_output: int
    place: int

    @property
    def is_at_limit(self) -> bool:
        """Whether the run took all its steps, and was not known sooner to be endless."""
        return self.outcome == OutcomeKind.TIMEOUT and self.place != ENDLESS_SPIN


def needs_hooks(option: str) -> BadInput:
    return BadInput(
        f"{option} has to see each access to memory, which it can do only in a program that "
        "ringprint compiled. Leave it out, or build the program with ringprint-cc "
        "(docs/reference/programs.md)."
    )


def place_of_line(file: str | None, line: int | None) -> int:
    """A command's failure has this as its place, since an address means little across processes."""
    return zlib.crc32(f"{file}:{line}".encode(errors="replace")) << 1 if file else 0


@dataclass(frozen=True)
class Hit:
    symptom: Symptom
    schedule: int  # the first to fail this way, from 0
    count: int
    longest_pass: int  # in steps
    round_start: int = 0  # the first schedule of its round
    plan: tuple[tuple[int, int], ...] | None = None  # where its number does not lead to it
    sites: tuple[int, ...] = ()  # with the plan, they repeat a command's schedule
    variation: Variation | None = None  # which repeats an image's


@dataclass(frozen=True)
class Findings:
    schedules: int = 0
    steps: int = 0
    threads: int = 0
    hits: tuple[Hit, ...] = ()
    step_limit: int = 0  # or 0 for the boot's own
    set_up_steps: int = 0  # that were taken once for all schedules, and are not among `steps`
    stopped: Stop | None = None
    coverage: Coverage | None = None  # of an exhaustive search
    unsteered: int = 0  # of a command's schedules, those whose end was left to Linux

    def then(self, later: "Findings") -> "Findings":
        hits = {hit.symptom: hit for hit in self.hits}
        for hit in later.hits:
            first = hits.get(hit.symptom)
            hits[hit.symptom] = replace(first, count=first.count + hit.count) if first else hit
        return Findings(
            self.schedules + later.schedules,
            self.steps + later.steps,
            max(self.threads, later.threads),
            tuple(hits.values()),
            max(self.step_limit, later.step_limit),
            max(self.set_up_steps, later.set_up_steps),
            unsteered=self.unsteered + later.unsteered,
        )


@dataclass(frozen=True)
class Round:
    """How far a round has come. One that lies past the last schedule is over with none."""

    number: int
    findings: Findings
    is_over: bool = False
    first_steps: int = 0  # while the first run, which comes before any round, is under way


class Detour(NamedTuple):
    """One change to a failing schedule. guest/search/protocol.h says what each field means."""

    thread: int
    own_step: int
    other: int = 0
    address: int = 0
    size: int = 0
    writes: bool = False
    call: int = 0
    is_answer: bool = False


@dataclass(frozen=True)
class Detoured:
    tried: int = 0
    passing: int = 0  # the number of the one that there are notes on
    notes: Notes | None = None  # unless none passed
    plan: tuple[tuple[int, int], ...] = ()
    other: int = 0  # the thread that came first there, with the number of its step
    other_step: int = 0


class Line(NamedTuple):
    """One step of a story that the engine has put into words itself."""

    thread: int
    action: str
    is_preemption: bool = False
    file: str | None = None
    line: int | None = None
    operation: str | None = None  # these are as in a StoryLine
    variable: str | None = None
    value: str | None = None
    moment: tuple[int, int] | None = None  # a vCPU, and the instruction count
    stack: tuple[tuple[str | None, str | None, int | None], ...] = ()
    is_key: bool = False


@dataclass(frozen=True)
class Shrunk:
    plan: tuple[tuple[int, int], ...]
    preemptions_before: int
    preemptions: int
    notes: Notes | None
    notes_left_out: int
    sites: tuple[int, ...] = ()  # of a command, which has lines in place of notes
    lines: tuple[Line, ...] = ()
    variation: Variation | None = None  # of an image, in place of a plan
    try_detours: Callable[[Sequence[Detour]], Detoured] | None = None  # the best first


@dataclass(frozen=True)
class SearchTerms:
    """How to search, and what counts as a pass."""

    strategy: str
    good_status: int | None
    good_output: bytes | None
    keep_going: bool
    phrases: tuple[tuple[bytes, bool], ...] = ()  # each with whether the output has to have it
    step_ceiling: int = 0  # if not 0, the first run's limit, and the others' follows its length
    preemptions: int | None = None  # the most, in an exhaustive search
    start: str | None = None  # from where an image is varied: "symbol:NAME" or "serial:TEXT"

    def is_good_output(self, output: bytes) -> bool:
        text = output.replace(b"\r", b"")
        return self.good_output in (None, output) and all(
            (phrase in text) == is_wanted for phrase, is_wanted in self.phrases
        )


class Searcher(Protocol):
    """It pickles, and each call needs only its arguments, so it can run anywhere."""

    @property
    def terms(self) -> SearchTerms: ...

    def search(
        self, rounds: range, schedules: int, on_news: Callable[[Round], None], halt: Halt
    ) -> None:
        """Runs these rounds of a search of so many schedules, or raises `Halted`."""

    def exhaust(self, schedules: int, on_news: Callable[[Findings], None], halt: Halt) -> None:
        """Runs every schedule that differs, up to so many, or raises `Halted`."""

    def shrink(self, hit: Hit, *, in_full: bool = False, hurried: bool = False) -> Shrunk:
        """Unless `in_full`, a run far longer than any that ended counts as one that never would.

        The boot has to have the step limit that the search came to.
        """
