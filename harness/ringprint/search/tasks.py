"""The two errands of a searching boot. Each needs only its arguments, so it can run anywhere."""

import ctypes
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from ringprint.engines.rings.boot import Boot
from ringprint.engines.rings.session import run_guest
from ringprint.recording.layout import OutcomeKind
from ringprint.search import protocol
from ringprint.search.protocol import ROUND_SCHEDULES, Errand, Report

Struct = TypeVar("Struct", bound=ctypes.Structure)
_LEAST_ENDLESS_STEPS = 100_000


class Symptom(NamedTuple):
    """Two runs fail the same way if these are equal."""

    outcome: int
    cause: int
    status: int
    has_wrong_output: int
    place: int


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


@dataclass(frozen=True)
class Shrunk:
    plan: tuple[tuple[int, int], ...]
    preemptions_before: int
    preemptions: int
    notes: tuple[protocol.Note, ...]
    notes_left_out: int


@dataclass(frozen=True)
class Searcher:
    """A program, how to search it, and what counts as a pass."""

    boot: Boot
    strategy: str
    good_status: int | None
    good_output: bytes | None
    keep_going: bool

    def search(self, schedules: range, on_count: Callable[[int], None] | None = None) -> Findings:
        """`schedules` starts with the first of a round."""
        errand = Errand.FIND_ALL if self.keep_going else Errand.FIND_FIRST
        reports = self._run(errand, schedules, on_count=on_count)
        *_, done = _unpack(protocol.Progress, reports[Report.PROGRESS])
        hits = tuple(
            Hit(
                Symptom(*(getattr(each.symptom, name) for name in Symptom._fields)),
                each.schedule,
                each.count,
                each.longest_pass,
            )
            for each in _unpack(protocol.Failure, reports[Report.FAILURE])
        )
        return Findings(done.schedules, done.steps, done.most_threads, hits)

    def shrink(self, hit: Hit, *, in_full: bool = False) -> Shrunk:
        """Unless `in_full`, a run far longer than any that ended counts as one that never would."""
        step_limit = 0
        if hit.symptom.outcome == OutcomeKind.TIMEOUT and not in_full:
            step_limit = max(4 * hit.longest_pass, _LEAST_ENDLESS_STEPS)
        first = hit.schedule - hit.schedule % ROUND_SCHEDULES
        reports = self._run(Errand.SHRINK, range(first, hit.schedule + 1), step_limit)
        (result,) = _unpack(protocol.Shrunk, reports[Report.SHRUNK])
        switches = _unpack(protocol.PlannedSwitch, reports[Report.SWITCHES])
        return Shrunk(
            tuple((switch.turn, switch.thread) for switch in switches),
            result.preemptions_before,
            result.preemptions,
            tuple(_unpack(protocol.Note, reports[Report.NOTES])),
            result.notes_left_out,
        )

    def _run(
        self,
        errand: Errand,
        schedules: range,
        step_limit: int = 0,
        on_count: Callable[[int], None] | None = None,
    ) -> dict[int, bytearray]:
        order = protocol.Search(
            first=schedules.start,
            end=schedules.stop,
            step_limit=step_limit,
            errand=errand,
            strategy=protocol.STRATEGIES.index(self.strategy),
            good_status=protocol.NO_STATUS if self.good_status is None else self.good_status,
            output_size=protocol.ANY_OUTPUT if self.good_output is None else len(self.good_output),
        )
        files = {**self.boot.files, "search": bytes(order) + (self.good_output or b"")}
        reports: dict[int, bytearray] = defaultdict(bytearray)

        def listen(kind: int, payload: bytes) -> None:
            if kind == Report.PROGRESS:
                reports[kind].clear()
                if on_count:
                    on_count(protocol.Progress.from_buffer_copy(payload).schedules)
            reports[kind] += payload

        run_guest(replace(self.boot, files=files), lambda *_: None, listen)
        return reports


def _unpack(kind: type[Struct], data: bytearray) -> Iterator[Struct]:
    return (kind.from_buffer_copy(data, at) for at in range(0, len(data), ctypes.sizeof(kind)))
