"""Runs rounds of a command's schedules, and shrinks the ones that fail."""

import posixpath
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from ringprint.base.errors import NoAnswer
from ringprint.base.halt import Halt
from ringprint.engines.interface import Boot
from ringprint.engines.interleaved.machine import Stop
from ringprint.engines.interleaved.search.bench import Bench, Trial
from ringprint.engines.interleaved.search.shrinking import shrink
from ringprint.engines.interleaved.search.strategies import Knowledge
from ringprint.engines.interleaved.search.telling import Teller
from ringprint.engines.interleaved.steering import Account, Guide
from ringprint.engines.searching import (
    INSTRUCTIONS_PER_MS,
    STEPS_PER_MS,
    Findings,
    Hit,
    Round,
    SearchTerms,
    Shrunk,
    Symptom,
    needs_hooks,
    place_of_line,
)
from ringprint.recording.archive import Archive
from ringprint.recording.ending import Modules, modules_of, read_ending
from ringprint.recording.layout import OutcomeKind

ROUND_SCHEDULES = 250

_NEWS_S = 0.1
_LIMIT_FACTOR = 20  # of the first run's length, where no timeout was given
_DWARF_STEPS = 10**9
# Shrinking takes at most so many runs, and fewer if they are long.
_SHRINK_RUNS, _SHRINK_INSTRUCTIONS, _FEWEST_RUNS = 600, 3 * 10**9, 8


@dataclass(frozen=True)
class CommandSearcher:
    boot: Boot
    terms: SearchTerms

    def search(
        self, rounds: range, schedules: int, on_news: Callable[[Round], None], halt: Halt
    ) -> None:
        modules = modules_of(self.boot.image["command"], _DWARF_STEPS)
        with Bench(self.boot, halt) as bench:
            first: Trial | None = None
            for number in rounds:
                start = number * ROUND_SCHEDULES
                if start >= schedules:
                    return on_news(Round(number, Findings(), is_over=True))
                first = first or self._run_first(bench)
                span = range(start, min(start + ROUND_SCHEDULES, schedules))
                if self._run_round(bench, modules, first, span, on_news):
                    return None
        return None

    def exhaust(self, schedules: int, on_news: Callable[[Findings], None], halt: Halt) -> None:
        raise needs_hooks("--strategy exhaustive")

    def shrink(self, hit: Hit, *, in_full: bool = False, hurried: bool = False) -> Shrunk:
        modules = modules_of(self.boot.image["command"], _DWARF_STEPS)
        guide = Guide(dict.fromkeys(hit.sites, 0), hit.plan or ())
        with Bench(self.boot) as bench:

            def attempt(simpler: Guide) -> Account | None:
                trial = bench.run(replace(simpler, sites=guide.sites))
                return trial.account if self._symptom(trial, modules) == hit.symptom else None

            found = bench.run(guide)
            if self._symptom(found, modules) != hit.symptom:
                raise NoAnswer(
                    f"Schedule {hit.schedule + 1} failed in the search, but not in the same way "
                    "when it was run again. That is a fault of ringprint's own."
                )
            runs = max(min(_SHRINK_RUNS, _SHRINK_INSTRUCTIONS // found.instructions), _FEWEST_RUNS)
            best = shrink(found.account, attempt, 0 if hurried else runs)
            lines, left_out = Teller(modules).tell(bench, replace(guide, plan=best.plan))
        before = found.account.preemptions
        return Shrunk(best.plan, before, best.preemptions, (), left_out, hit.sites, lines)

    def _run_first(self, bench: Bench) -> Trial:
        """With the usual choices throughout. Every round learns from it."""
        usual = bench.limit
        ceiling = self.terms.step_ceiling // STEPS_PER_MS * INSTRUCTIONS_PER_MS
        bench.limit = ceiling or usual
        trial = bench.run(Guide())
        if ceiling and trial.stop != Stop.COUNT:
            needed_ms = _LIMIT_FACTOR * trial.instructions // INSTRUCTIONS_PER_MS
            bench.limit = max(usual, needed_ms * INSTRUCTIONS_PER_MS)
        return trial

    def _run_round(
        self,
        bench: Bench,
        modules: Modules,
        first: Trial,
        span: range,
        on_news: Callable[[Round], None],
    ) -> bool:
        """Returns whether the search is over, as far as this job goes."""
        number, told_at = span.start // ROUND_SCHEDULES, time.monotonic()
        knowledge = Knowledge(modules(_executable(self.boot)))
        knowledge.learn(first.account)
        findings = Findings(step_limit=bench.limit // INSTRUCTIONS_PER_MS * STEPS_PER_MS)
        for schedule in span:
            guide, trial = Guide(), first
            if schedule:
                random = Random(self.boot.context.seed << 64 | schedule)
                guide = knowledge.draw(self.terms.strategy, random)
                trial = bench.run(guide)
            account, hits = trial.account, []
            knowledge.learn(account)
            if symptom := self._symptom(trial, modules):
                sites = tuple(sorted(guide.sites))
                hits.append(Hit(symptom, schedule, 1, 0, span.start, account.plan, sites))
            counts = 1, account.steps, account.most_live
            findings = findings.then(Findings(*counts, tuple(hits), unsteered=account.is_free))
            if hits and not self.terms.keep_going:
                break
            if hits or schedule == span.start or time.monotonic() > told_at + _NEWS_S:
                on_news(Round(number, findings))
                told_at = time.monotonic()
        on_news(Round(number, findings, is_over=True))
        return bool(findings.hits) and not self.terms.keep_going

    def _symptom(self, trial: Trial, modules: Modules) -> Symptom | None:
        ending = read_ending(trial.report, modules)
        if not ending:
            kind = OutcomeKind.TIMEOUT if trial.stop == Stop.COUNT else OutcomeKind.FAULT
            return Symptom(kind, 0, 0, 0, 0)
        kind, status = OutcomeKind[ending.kind.upper()], ending.status or 0
        if kind != OutcomeKind.EXIT or status != self.terms.good_status:
            is_crash = kind in (OutcomeKind.ASSERT, OutcomeKind.FAULT)
            place = place_of_line(ending.file, ending.line) if is_crash else 0
            return Symptom(kind, 0, status, 0, place)
        text = trial.stdout.replace(b"\r", b"")
        is_right = self.terms.good_output in (None, trial.stdout) and all(
            (phrase in text) == is_wanted for phrase, is_wanted in self.terms.phrases
        )
        return None if is_right else Symptom(kind, 0, status, 1, 0)


def _executable(boot: Boot) -> str:
    archive = Archive(boot.image["command"])
    return posixpath.normpath(posixpath.join(archive.working_folder, archive.program))
