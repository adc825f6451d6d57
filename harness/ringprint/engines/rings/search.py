"""Has the kernel search and shrink schedules, many in one boot."""

import ctypes
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from ringprint.base.halt import Halt
from ringprint.engines.interface import Boot
from ringprint.engines.notes import NOTE, NoteReader, Notes, Trait
from ringprint.engines.rings import search_protocol as protocol
from ringprint.engines.rings.launch import step_limit_of
from ringprint.engines.rings.protocol import protocol_of
from ringprint.engines.rings.search_protocol import Goal, Report
from ringprint.engines.rings.session import Listener, Sink, run_guest
from ringprint.engines.searching import (
    ROUND_SCHEDULES,
    STRATEGIES,
    Coverage,
    Detour,
    Detoured,
    Findings,
    Gap,
    Hit,
    Round,
    SearchTerms,
    Shrunk,
    Symptom,
)
from ringprint.recording.context import MAX_MEMORY
from ringprint.recording.layout import NONE, Lane

Struct = TypeVar("Struct", bound=ctypes.Structure)
_LEAST_ENDLESS_STEPS = 100_000
_OLD_ROUNDS_A_BOOT = 4


class _Rounds:
    """Turns a boot's reports into news of its rounds."""

    def __init__(self, number: int, on_news: Callable[[Round], None]) -> None:
        self._on_news = on_news
        self._round, self._has_begun = protocol.Round(number), False
        self._progress = protocol.Progress()
        self._hits: dict[Symptom, Hit] = {}

    def listen(self, kind: int, payload: bytes) -> None:
        if kind == Report.FIRST_STEPS:
            steps = int.from_bytes(payload, "little")
            self._on_news(Round(self._round.number, Findings(), first_steps=steps))
        elif kind == Report.ROUND:
            if self._has_begun:
                self.tell(is_over=True)
            self._round, self._has_begun = protocol.Round.from_buffer_copy(payload), True
            self._hits = {}
        elif kind == Report.FAILURE:
            for each in _unpack(protocol.Failure, payload):
                symptom = _symptom(each.symptom)
                first = self._round.first
                if not self._has_begun:  # version 1, whose rounds are all alike
                    first = each.schedule - each.schedule % ROUND_SCHEDULES
                hit = Hit(symptom, each.schedule, each.count, each.longest_pass, first)
                self._hits[symptom] = hit
        elif kind == Report.PROGRESS:
            self._progress = protocol.Progress.from_buffer_copy(payload)
            self.tell(is_over=False)

    def tell(self, *, is_over: bool) -> None:
        done, at = self._progress, self._round
        counts = done.schedules, done.steps, done.most_threads
        findings = Findings(*counts, tuple(self._hits.values()), at.step_limit, at.set_up_steps)
        self._on_news(Round(at.number, findings, is_over))


class _Exhaustion:
    """Turns a boot's reports into the findings of an exhaustive search."""

    def __init__(self, on_news: Callable[[Findings], None]) -> None:
        self._on_news = on_news
        self._parts: dict[int, bytearray] = defaultdict(bytearray)
        self._plans: dict[Symptom, tuple[tuple[int, int], ...]] = {}

    def listen(self, kind: int, payload: bytes) -> None:
        if kind == Report.PLANNED:
            symptom = _symptom(protocol.Symptom.from_buffer_copy(payload))
            self._plans[symptom] = _plan(self._parts.pop(Report.SWITCHES, b""))
        elif kind == Report.COVERAGE:
            self._tell(protocol.Coverage.from_buffer_copy(payload))
        else:
            self._parts[kind] += payload

    def _tell(self, done: protocol.Coverage) -> None:
        hits = []
        for each in _unpack(protocol.Failure, self._parts.pop(Report.FAILURE, b"")):
            symptom = _symptom(each.symptom)
            plan = self._plans[symptom]
            hits.append(Hit(symptom, each.schedule, each.count, each.longest_pass, plan=plan))
        ends = bool(done.is_finished), bool(done.has_met_bound)
        coverage = Coverage(*ends, done.repeats, Gap(done.gaps), done.gap_pc)
        counts = done.schedules, done.steps, done.most_threads
        limits = done.step_limit, done.set_up_steps
        self._on_news(Findings(*counts, tuple(hits), *limits, coverage=coverage))


class _Telling:
    """Gathers what a boot reports of one failure."""

    def __init__(self) -> None:
        self.reports: dict[int, bytearray] = defaultdict(bytearray)
        self.reader = NoteReader()

    def listen(self, kind: int, payload: bytes) -> None:
        self.reports[kind] += payload

    def take(self, _: int, lane: Lane, data: bytes) -> None:
        if lane == Lane.IO:
            self.reader.feed(data)


@dataclass(frozen=True)
class KernelSearcher:
    boot: Boot
    terms: SearchTerms

    def search(
        self, rounds: range, schedules: int, on_news: Callable[[Round], None], halt: Halt
    ) -> None:
        if protocol_of(self.boot.kernel) == 1:
            self._search_version_1(rounds, schedules, on_news, halt)
            return
        share = protocol.Share(rounds.start, rounds.stop, rounds.step, self.terms.step_ceiling)
        told = _Rounds(rounds.start, on_news)
        self._boot(self._goal, range(schedules), told.listen, share, halt=halt)
        told.tell(is_over=True)

    def _search_version_1(
        self, rounds: range, schedules: int, on_news: Callable[[Round], None], halt: Halt
    ) -> None:
        """A boot takes a few of that kernel's rounds as one, and tells of failures at its end."""

        def on_sure_news(news: Round) -> None:
            may_lack_hits = self.terms.keep_going and not news.is_over
            on_news(Round(news.number, Findings()) if may_lack_hits else news)

        length = _OLD_ROUNDS_A_BOOT * ROUND_SCHEDULES
        length = length if schedules > 8 * length else ROUND_SCHEDULES
        for number in rounds:
            told = _Rounds(number, on_sure_news)
            if own := range(schedules)[number * length : (number + 1) * length]:
                self._boot(self._goal, own, told.listen, protocol.Share(), halt=halt)
            told.tell(is_over=True)
            if not own:
                return

    def exhaust(self, schedules: int, on_news: Callable[[Findings], None], halt: Halt) -> None:
        share = protocol.Share(step_ceiling=self.terms.step_ceiling)
        self._boot(self._goal, range(schedules), _Exhaustion(on_news).listen, share, halt=halt)

    @property
    def _goal(self) -> Goal:
        return Goal.FIND_ALL if self.terms.keep_going else Goal.FIND_FIRST

    def shrink(self, hit: Hit, *, in_full: bool = False, hurried: bool = False) -> Shrunk:
        if hit.plan is not None:
            context = self.boot.context.model_copy(update={"plan": hit.plan})
            mix = replace(self.terms, strategy="mix")
            planned = KernelSearcher(replace(self.boot, context=context), mix)
            first = replace(hit, schedule=0, plan=None)
            return planned.shrink(first, in_full=in_full, hurried=hurried)
        cutoff = _endless_steps(hit)
        if in_full or not hit.symptom.is_at_limit or cutoff >= step_limit_of(self.boot.context):
            cutoff = 0
        told, earlier = _Telling(), range(hit.round_start, hit.schedule + 1)
        share = protocol.Share(is_hurried=hurried)
        self._boot(Goal.SHRINK, earlier, told.listen, share, cutoff, sink=told.take)
        if cutoff and not told.reports[Report.SHRUNK]:
            return self.shrink(hit, in_full=True, hurried=hurried)
        (result,) = _unpack(protocol.Shrunk, told.reports[Report.SHRUNK])
        plan, is_old = _plan(told.reports[Report.SWITCHES]), protocol_of(self.boot.kernel) == 1
        return Shrunk(
            plan,
            result.preemptions_before,
            result.preemptions,
            _old_notes(told.reports[Report.NOTES]) if is_old else told.reader.finish(),
            result.notes_left_out,
            try_detours=None if is_old or hurried else partial(self._try_detours, hit, plan),
        )

    def _try_detours(
        self, hit: Hit, plan: tuple[tuple[int, int], ...], detours: Sequence[Detour]
    ) -> Detoured:
        context = self.boot.context.model_copy(update={"plan": plan})
        planned, told = KernelSearcher(replace(self.boot, context=context), self.terms), _Telling()
        cutoff = _endless_steps(hit) if hit.symptom.is_at_limit else 0
        file = b"".join(bytes(protocol.Detour(**each._asdict())) for each in detours)
        share = protocol.Share()
        planned._boot(
            Goal.DETOUR, range(len(detours)), told.listen, share, cutoff, None, told.take, file
        )
        (done,) = _unpack(protocol.Detoured, told.reports[Report.DETOURED])
        notes = told.reader.finish() if done.passing != NONE else None
        return Detoured(
            done.tried,
            done.passing,
            notes,
            _plan(told.reports[Report.SWITCHES]),
            done.other,
            done.other_step,
        )

    def _boot(
        self,
        goal: Goal,
        schedules: range,
        listener: Listener,
        share: protocol.Share,
        step_limit: int = 0,
        halt: Halt | None = None,
        sink: Sink = lambda *_: None,
        detours: bytes = b"",
    ) -> None:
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
        if detours:
            files["detours"] = detours
        if terms.phrases:
            phrases = protocol.Phrases(len(terms.phrases))
            for at, (text, is_wanted) in enumerate(terms.phrases):
                phrases.each[at] = protocol.Phrase(is_wanted, len(text), text)
            files["phrases"] = bytes(phrases)
        if terms.strategy == "exhaustive":
            bound = protocol.NO_BOUND if terms.preemptions is None else terms.preemptions
            files["bound"] = bound.to_bytes(4, "little")
        boot = self.boot
        if protocol_of(boot.kernel) > 1:
            # The kernel keeps a copy of each page of the set-up that a schedule writes to.
            share.program_memory = boot.context.memory
            files["share"] = bytes(share)
            memory = {"memory": min(2 * boot.context.memory, MAX_MEMORY)}
            boot = replace(boot, context=boot.context.model_copy(update=memory))
        run_guest(boot, sink, listener, files=files, halt=halt)


def _unpack(kind: type[Struct], data: bytes | bytearray) -> Iterator[Struct]:
    return (kind.from_buffer_copy(data, at) for at in range(0, len(data), ctypes.sizeof(kind)))


def _plan(data: bytes | bytearray) -> tuple[tuple[int, int], ...]:
    return tuple((each.turn, each.thread) for each in _unpack(protocol.PlannedSwitch, data))


def _symptom(struct: ctypes.Structure) -> Symptom:
    return Symptom(*(getattr(struct, name) for name in Symptom._fields))


def _endless_steps(hit: Hit) -> int:
    return max(4 * hit.longest_pass, _LEAST_ENDLESS_STEPS)


def _old_notes(data: bytearray) -> Notes:
    old = np.frombuffer(data, np.dtype(protocol.Note))
    steps = np.zeros(len(old), NOTE)
    for name in ("address", "value", "thread", "pc", "what", "kind"):
        steps[name] = old[name]
    steps["traits"] = old["is_access"] * Trait.ACCESS.value | old["has_value"] * Trait.VALUE.value
    return Notes(steps, steps[:0])
