"""Runs rounds of an image's variations, and shrinks the ones that fail."""

import functools
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

from ringprint.base.halt import Halt
from ringprint.engines.interface import Boot
from ringprint.engines.interleaved import rounds as sharing
from ringprint.engines.interleaved.image_search.bench import Bench, Trial
from ringprint.engines.interleaved.image_search.strategies import Knowledge
from ringprint.engines.interleaved.image_search.telling import tell
from ringprint.engines.searching import (
    Findings,
    Hit,
    Round,
    SearchTerms,
    Shrunk,
    Symptom,
    needs_hooks,
)
from ringprint.recording.context import Variation
from ringprint.recording.layout import OutcomeKind
from ringprint.recording.machine_outcome import Stopped, image_failure

_LEARNING_PERIOD = 16  # watching for conflicts slows a run down, so only some runs do
_RETRIES, _RETRY_INSTRUCTIONS = 200, 10**9
_FAILING_FUNCTION = re.compile(rb"IP: (?:[0-9a-f]{4}:)?([\w.]+)")
_KINDS = {
    Stopped.RESET: OutcomeKind.FAULT,
    Stopped.HALTED: OutcomeKind.DEADLOCK,
    Stopped.LIMIT: OutcomeKind.TIMEOUT,
    Stopped.PANIC: OutcomeKind.FAULT,
}


@dataclass(frozen=True)
class ImageSearcher:
    boot: Boot
    terms: SearchTerms

    def search(
        self, rounds: range, schedules: int, on_news: Callable[[Round], None], halt: Halt
    ) -> None:
        with Bench(self.boot, self.terms.start, halt) as bench:
            first = functools.cache(lambda: self._run_first(bench))
            sharing.run_rounds(
                rounds, schedules, self.terms, lambda span: self._run(bench, first(), span), on_news
            )

    def exhaust(self, schedules: int, on_news: Callable[[Findings], None], halt: Halt) -> None:
        raise needs_hooks("--strategy exhaustive")

    def shrink(self, hit: Hit, *, in_full: bool = False, hurried: bool = False) -> Shrunk:
        assert hit.variation  # as each of this searcher's has
        with Bench(self.boot, self.terms.start) as bench:

            def fails(variation: Variation) -> bool:
                return self._symptom(bench.run(variation)) == hit.symptom

            best = hit.variation
            if not hurried:
                best = best if best.holds else self._find_with_holds(bench, hit) or best
                best = next(filter(fails, _with_fewer_holds(best)), best)
            lines, holds, trial = tell(bench, best, self.boot)
        if self._symptom(trial) != hit.symptom:
            raise sharing.unrepeated(hit)
        return Shrunk((), len(hit.variation.holds), holds, None, 0, lines=lines, variation=best)

    def _run_first(self, bench: Bench) -> Trial:
        """With no hold. Every round learns from it."""
        return sharing.run_first(
            bench,
            self.terms,
            run=lambda: bench.run(bench.usual(), learns=True),
            is_at_work=lambda trial: trial.stopped == Stopped.LIMIT,
        )

    def _run(self, bench: Bench, first: Trial, span: range) -> Iterator[Findings]:
        for schedule, variation, trial in self._trials(bench, first, span, self.terms.strategy):
            hits = []
            if symptom := self._symptom(trial):
                hits.append(Hit(symptom, schedule, 1, 0, span.start, variation=variation))
            counts = 1, trial.instructions, self.boot.context.cpus
            yield Findings(*counts, tuple(hits), sharing.in_steps(bench.limit))

    def _trials(
        self, bench: Bench, first: Trial, span: range, strategy: str
    ) -> Iterator[tuple[int, Variation, Trial]]:
        knowledge = Knowledge(bench.usual(), first.instructions, bench.limit)
        knowledge.learn(first.conflicts)
        for schedule in span:
            if not schedule:
                yield schedule, bench.usual(), first
                continue
            random = sharing.random_for(self.boot.context.seed, schedule)
            variation = knowledge.draw(strategy, random)
            trial = bench.run(variation, learns=schedule % _LEARNING_PERIOD == 1)
            knowledge.learn(trial.conflicts)
            yield schedule, variation, trial

    def _find_with_holds(self, bench: Bench, hit: Hit) -> Variation | None:
        """Thousands of short slices explain nothing, where one hold would."""
        if not hit.schedule:
            return None
        first = bench.run(bench.usual(), learns=True)
        span = range(min(_RETRIES, _RETRY_INSTRUCTIONS // max(first.instructions, 1)))
        trials = self._trials(bench, first, span, "pause")
        return next(
            (each for _, each, trial in trials if self._symptom(trial) == hit.symptom), None
        )

    def _symptom(self, trial: Trial) -> Symptom | None:
        """As recording/machine_outcome.py judges. Oopses differ by the function that they name."""
        image = self.boot.context.image
        assert image  # as every interleaved run has
        if image_failure([trial.output], image.end_marker or b""):
            function = _FAILING_FUNCTION.search(trial.output)
            return Symptom(
                OutcomeKind.FAULT, 1 + zlib.crc32(function[1] if function else b""), 0, 0, 0
            )
        if trial.stopped in _KINDS:
            return Symptom(_KINDS[trial.stopped], 0, 0, 0, 0)
        status = int(trial.stopped == Stopped.POWER_OFF and bool(image.until))
        if status != self.terms.good_status:
            return Symptom(OutcomeKind.EXIT, 0, status, 0, 0)
        is_right = self.terms.is_good_output(trial.output)
        return None if is_right else Symptom(OutcomeKind.EXIT, 0, status, 1, 0)


def _with_fewer_holds(variation: Variation) -> Iterator[Variation]:
    """The fewest first."""
    for count in range(1, len(variation.holds)):
        for holds in combinations(variation.holds, count):
            yield variation.model_copy(update={"holds": holds})
