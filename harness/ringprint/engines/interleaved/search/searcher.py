"""Runs rounds of a command's schedules, and shrinks the ones that fail."""

import functools
import posixpath
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from ringprint.base.halt import Halt
from ringprint.engines.interface import Boot
from ringprint.engines.interleaved import rounds as sharing
from ringprint.engines.interleaved.machine import Stop
from ringprint.engines.interleaved.search.bench import Bench, Trial
from ringprint.engines.interleaved.search.shrinking import at_calls_alone, shrink
from ringprint.engines.interleaved.search.strategies import Knowledge
from ringprint.engines.interleaved.search.telling import Teller
from ringprint.engines.interleaved.steering import Account, Guide
from ringprint.engines.searching import (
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
            first = functools.cache(lambda: self._run_first(bench))

            def run_each(span: range) -> Iterator[Findings]:
                return self._run(bench, modules, first(), span)

            sharing.run_rounds(rounds, schedules, self.terms, run_each, on_news)

    def exhaust(self, schedules: int, on_news: Callable[[Findings], None], halt: Halt) -> None:
        raise needs_hooks("--strategy exhaustive")

    def shrink(self, hit: Hit, *, in_full: bool = False, hurried: bool = False) -> Shrunk:
        modules = modules_of(self.boot.image["command"], _DWARF_STEPS)
        guide = Guide(dict.fromkeys(hit.sites, 0), hit.plan or ())
        with Bench(self.boot) as bench:

            def attempt(sites: Mapping[int, int], simpler: Guide) -> Account | None:
                trial = bench.run(replace(simpler, sites=sites))
                return trial.account if self._symptom(trial, modules) == hit.symptom else None

            found = bench.run(guide)
            if self._symptom(found, modules) != hit.symptom:
                raise sharing.unrepeated(hit)
            runs = max(min(_SHRINK_RUNS, _SHRINK_INSTRUCTIONS // found.instructions), _FEWEST_RUNS)
            runs = 0 if hurried else runs
            best = shrink(found.account, functools.partial(attempt, guide.sites), runs)
            if best.preemptions > 1 and (
                simpler := at_calls_alone(best, functools.partial(attempt, {}), runs // 2)
            ):
                best, guide = simpler, Guide()
            lines, left_out = Teller(modules).tell(bench, replace(guide, plan=best.plan))
        before = found.account.preemptions
        return Shrunk(
            best.plan, before, best.preemptions, None, left_out, tuple(guide.sites), lines
        )

    def _run_first(self, bench: Bench) -> Trial:
        """With the usual choices throughout. Every round learns from it."""
        return sharing.run_first(
            bench,
            self.terms,
            run=lambda: bench.run(Guide()),
            is_at_work=lambda trial: trial.stop == Stop.COUNT and bench.is_at_work(),
        )

    def _run(self, bench: Bench, modules: Modules, first: Trial, span: range) -> Iterator[Findings]:
        knowledge = Knowledge(modules(_executable(self.boot)))
        knowledge.learn(first.account)
        for schedule in span:
            guide, trial = Guide(), first
            if schedule:
                random = sharing.random_for(self.boot.context.seed, schedule)
                guide = knowledge.draw(self.terms.strategy, random)
                trial = bench.run(guide)
            account, hits = trial.account, []
            knowledge.learn(account)
            if symptom := self._symptom(trial, modules):
                sites = tuple(sorted(guide.sites))
                hits.append(Hit(symptom, schedule, 1, 0, span.start, account.plan, sites))
            counts, limit = (1, account.steps, account.most_live), sharing.in_steps(bench.limit)
            yield Findings(*counts, tuple(hits), limit, unsteered=account.is_free)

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
        is_right = self.terms.is_good_output(trial.stdout)
        return None if is_right else Symptom(kind, 0, status, 1, 0)


def _executable(boot: Boot) -> str:
    archive = Archive(boot.image["command"])
    return posixpath.normpath(posixpath.join(archive.working_folder, archive.program))
