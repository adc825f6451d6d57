"""What an engine that can search is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, Protocol

from ringprint.recording.layout import ENDLESS_SPIN, OutcomeKind

ROUND_SCHEDULES = 500
STRATEGIES = ("mix", "random", "pct", "pos", "surw", "reads-from", "pause")


class NoteKind(IntEnum):
    STEP = 0
    GAP = 1
    PREEMPTED = 2
    SPINS = 3
    LEAVES = 4
    OVERDUE = 5
    LAST = 6
    SLICE = 7
    REPEATS = 8
    SPURIOUS = 9
    SKIPS = 10
    REUSES = 11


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


@dataclass(frozen=True)
class Hit:
    symptom: Symptom
    schedule: int  # the first to fail this way, from 0
    count: int
    longest_pass: int  # in steps


@dataclass(frozen=True)
class Findings:
    schedules: int = 0
    steps: int = 0
    threads: int = 0
    hits: tuple[Hit, ...] = ()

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
        )


class Note(NamedTuple):
    """One step of a shrunk schedule's story."""

    kind: int  # a NoteKind
    thread: int
    pc: int
    is_access: int
    what: int  # an access's hook, or a call's number
    address: int
    has_value: int
    value: int


@dataclass(frozen=True)
class Shrunk:
    plan: tuple[tuple[int, int], ...]
    preemptions_before: int
    preemptions: int
    notes: tuple[Note, ...]
    notes_left_out: int


@dataclass(frozen=True)
class SearchTerms:
    """How to search, and what counts as a pass."""

    strategy: str
    good_status: int | None
    good_output: bytes | None
    keep_going: bool
    phrases: tuple[tuple[bytes, bool], ...] = ()  # each with whether the output has to have it


class Searcher(Protocol):
    """It pickles, and each call needs only its arguments, so it can run anywhere."""

    @property
    def terms(self) -> SearchTerms: ...

    def search(self, schedules: range, on_count: Callable[[int], None] | None = None) -> Findings:
        """`schedules` starts with the first of a round."""

    def shrink(self, hit: Hit, *, in_full: bool = False) -> Shrunk:
        """Unless `in_full`, a run far longer than any that ended counts as one that never would."""
