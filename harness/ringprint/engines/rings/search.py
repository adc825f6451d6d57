"""Has the kernel search and shrink schedules, many in one boot."""

import ctypes
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from ringprint.engines.interface import Boot
from ringprint.engines.rings import search_protocol as protocol
from ringprint.engines.rings.launch import step_limit_of
from ringprint.engines.rings.search_protocol import Goal, Report
from ringprint.engines.rings.session import run_guest
from ringprint.engines.searching import (
    ROUND_SCHEDULES,
    STRATEGIES,
    Findings,
    Hit,
    Note,
    SearchTerms,
    Shrunk,
    Symptom,
)

Struct = TypeVar("Struct", bound=ctypes.Structure)
Named = TypeVar("Named", Note, Symptom)
_LEAST_ENDLESS_STEPS = 100_000


@dataclass(frozen=True)
class KernelSearcher:
    boot: Boot
    terms: SearchTerms

    def search(self, schedules: range, on_count: Callable[[int], None] | None = None) -> Findings:
        goal = Goal.FIND_ALL if self.terms.keep_going else Goal.FIND_FIRST
        reports = self._run(goal, schedules, on_count=on_count)
        *_, done = _unpack(protocol.Progress, reports[Report.PROGRESS])
        hits = tuple(
            Hit(
                _named(Symptom, each.symptom),
                each.schedule,
                each.count,
                each.longest_pass,
            )
            for each in _unpack(protocol.Failure, reports[Report.FAILURE])
        )
        return Findings(done.schedules, done.steps, done.most_threads, hits)

    def shrink(self, hit: Hit, *, in_full: bool = False) -> Shrunk:
        cutoff = max(4 * hit.longest_pass, _LEAST_ENDLESS_STEPS)
        if in_full or not hit.symptom.is_at_limit or cutoff >= step_limit_of(self.boot.context):
            cutoff = 0
        first = hit.schedule - hit.schedule % ROUND_SCHEDULES
        reports = self._run(Goal.SHRINK, range(first, hit.schedule + 1), cutoff)
        if cutoff and not reports[Report.SHRUNK]:
            return self.shrink(hit, in_full=True)
        (result,) = _unpack(protocol.Shrunk, reports[Report.SHRUNK])
        switches = _unpack(protocol.PlannedSwitch, reports[Report.SWITCHES])
        return Shrunk(
            tuple((switch.turn, switch.thread) for switch in switches),
            result.preemptions_before,
            result.preemptions,
            tuple(_named(Note, each) for each in _unpack(protocol.Note, reports[Report.NOTES])),
            result.notes_left_out,
        )

    def _run(
        self,
        goal: Goal,
        schedules: range,
        step_limit: int = 0,
        on_count: Callable[[int], None] | None = None,
    ) -> dict[int, bytearray]:
        terms = self.terms
        order = protocol.Search(
            first=schedules.start,
            end=schedules.stop,
            step_limit=step_limit,
            goal=goal,
            strategy=STRATEGIES.index(terms.strategy),
            good_status=protocol.NO_STATUS if terms.good_status is None else terms.good_status,
            output_size=protocol.ANY_OUTPUT
            if terms.good_output is None
            else len(terms.good_output),
        )
        files = {"search": bytes(order) + (terms.good_output or b"")}
        if terms.phrases:
            phrases = protocol.Phrases(len(terms.phrases))
            for at, (text, is_wanted) in enumerate(terms.phrases):
                phrases.each[at] = protocol.Phrase(is_wanted, len(text), text)
            files["phrases"] = bytes(phrases)
        reports: dict[int, bytearray] = defaultdict(bytearray)

        def listen(kind: int, payload: bytes) -> None:
            if kind == Report.PROGRESS:
                reports[kind].clear()
                if on_count:
                    on_count(protocol.Progress.from_buffer_copy(payload).schedules)
            reports[kind] += payload

        run_guest(self.boot, lambda *_: None, listen, files=files)
        return reports


def _unpack(kind: type[Struct], data: bytearray) -> Iterator[Struct]:
    return (kind.from_buffer_copy(data, at) for at in range(0, len(data), ctypes.sizeof(kind)))


def _named(kind: type[Named], struct: ctypes.Structure) -> Named:
    return kind(*(getattr(struct, name) for name in kind._fields))
