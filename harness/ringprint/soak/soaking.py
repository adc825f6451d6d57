"""A whole soak: builds the scenarios, and keeps a pool busy with runs until a limit is reached."""

import itertools
import math
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.files import PathLike
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import scratch_folder
from ringprint.engines.pinned import pin_note, prepare_as_pinned, released_boots
from ringprint.pool import Pool, PoolChoice, duration
from ringprint.scenario import Scenario, find_scenarios, resolve
from ringprint.soak.folder import KeptRun, SoakFolder, digests_in, open_folder
from ringprint.soak.journal import Apart, Host, Journal, Tally
from ringprint.soak.runs import Runs
from ringprint.soak.tasks import Subject

DEFAULT_RUNS = 100
MAX_RUNS = 10**15
_MOST_UNANSWERED_IN_A_ROW = 20  # by then something is broken for good
_SAVE_S = 0.2


@dataclass(frozen=True)
class Soak:
    """What a soak has come to, over all the times that it was taken up."""

    folder: Path | None  # None if it was temporary, and there was nothing to keep
    scenarios: tuple[Tally, ...]
    kept: tuple[KeptRun, ...]
    hosts: tuple[Host, ...]
    replayed_on: Apart
    seconds: float
    resumed: int  # runs that were counted before this call
    notes: tuple[str, ...]  # on each scenario that ran under an earlier release's run-time

    @property
    def runs(self) -> int:
        return sum(tally.runs for tally in self.scenarios)

    @property
    def matched(self) -> int:
        return sum(tally.matched for tally in self.scenarios)

    @property
    def diverged(self) -> int:
        return sum(tally.diverged for tally in self.scenarios)

    @property
    def unanswered(self) -> int:
        return sum(tally.unanswered for tally in self.scenarios)

    @property
    def passed(self) -> bool:
        return 0 < self.matched == self.runs


def soak_scenarios(
    scenarios: Scenario | PathLike | Iterable[Scenario | PathLike],
    output: PathLike | None = None,
    *,
    runs: int | None = None,
    time_limit: float | str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    cluster_wait: float | str | None = None,
    progress: Progress = silent,
    **options: object,
) -> Soak:
    """Records and replays the scenarios in turn, until `runs` or `time_limit` is reached.

    The folder `output` gets a journal and each run that does not match. If it has a journal
    already, the soak goes on from there, and the limits count what was done before. `cluster` is
    the address of a Dask scheduler. `options` replace keys of the scenarios, as in `cpus=2`.
    """
    where = PoolChoice.of(jobs, cluster, cluster_wait)
    resolved = [resolve(scenario, options) for scenario in _listed(scenarios)]
    limits = _Limits.of(runs, time_limit, len(resolved))
    begun = set() if output is None else digests_in(Path(output))
    subjects, notes = [], []
    for scenario in resolved:
        progress(f"building {scenario.name}")
        subject, note = _subject(scenario, begun, progress)
        subjects.append(subject)
        notes += [note] if note else []
    tallies = [Tally(name=each.scenario.name, digest=each.digest) for each in subjects]

    place = scratch_folder(_is_beside_a_kept_run) if output is None else nullcontext(Path(output))
    with place as path, open_folder(path, tallies) as folder:
        journal = folder.journal
        resumed = _runs(journal)
        try:
            if next(limits.numbers(journal), None):
                with where.open(progress) as pool:
                    _soak(subjects, pool, folder, limits, progress)
        except NoAnswer as error:
            raise NoAnswer(f"{error}\n{_standing(folder, output)}".strip()) from error
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(_standing(folder, output))
            raise
        kept = tuple(folder.kept())
    return Soak(
        path if kept or output is not None else None,
        tuple(journal.scenarios),
        kept,
        tuple(journal.hosts),
        journal.replayed_on,
        journal.elapsed_ms / 1000,
        resumed,
        tuple(notes),
    )


def _subject(scenario: Scenario, begun: set[str], progress: Progress) -> tuple[Subject, str | None]:
    """Under the run-time that the soak was begun with, or else the one that its pin asks for."""
    failure = None
    try:
        chosen = Subject(scenario, prepare_as_pinned(scenario, progress))
        if not begun or chosen.digest in begun:
            return chosen, pin_note(scenario, chosen.boot.context)
    except BadInput as error:
        failure = error
    for boot in released_boots(scenario) if begun else ():
        if (subject := Subject(scenario, boot)).digest in begun:
            return subject, (
                f"An earlier release began this soak, so {scenario.name} goes on under run-time "
                f"{boot.context.runtime}. Choose another folder to start afresh."
            )
    if failure:
        raise failure
    return chosen, None  # which the folder will refuse


@dataclass(frozen=True)
class _Limits:
    runs: int
    seconds: float

    @classmethod
    def of(cls, runs: int | None, time_limit: float | str | None, scenarios: int) -> "_Limits":
        if not scenarios:
            raise BadInput("There is no scenario to soak. Name at least one.")
        if runs is None:
            runs = max(DEFAULT_RUNS, scenarios) if time_limit is None else MAX_RUNS
        if not scenarios <= runs <= MAX_RUNS:
            raise BadInput(
                f"--runs cannot be {runs}: it counts the runs of all scenarios, and each needs "
                f"one. Ask for {scenarios} to {MAX_RUNS:,}."
            )
        return cls(runs, math.inf if time_limit is None else duration("--for", time_limit))

    def numbers(self, journal: Journal) -> Iterator[int]:
        """The runs still to start. However short the time, each scenario gets one."""
        later = range(journal.highest + 1, self.runs + 1)
        for number in itertools.chain(sorted(journal.unfinished), later):
            is_late = journal.elapsed_ms >= self.seconds * 1000 and number > len(journal.scenarios)
            if number > self.runs or is_late:
                return
            yield number


def _soak(
    subjects: Sequence[Subject], pool: Pool, folder: SoakFolder, limits: _Limits, progress: Progress
) -> None:
    journal, under_way = folder.journal, Runs(subjects, pool, folder)
    numbers, has_more = limits.numbers(journal), True
    saved_at = time.monotonic()
    started = saved_at - journal.elapsed_ms / 1000
    is_saved, unanswered_in_a_row = True, 0
    while True:
        while has_more and pool.has_room:
            if has_more := (number := next(numbers, 0)) > 0:
                under_way.start(number)
        if not (has_more or under_way):
            return folder.save()
        if under_way:
            progress(_progress_line(journal, limits))
        for run in filter(None, map(under_way.advance, pool.wait())):
            journal.count(run)
            is_saved = False
            unanswered_in_a_row = unanswered_in_a_row + 1 if run.error else 0
            if unanswered_in_a_row == _MOST_UNANSWERED_IN_A_ROW:
                raise NoAnswer(f"{unanswered_in_a_row} runs in a row had no answer: {run.error}")
        now = time.monotonic()
        journal.elapsed_ms = round((now - started) * 1000)
        if not is_saved and now - saved_at >= _SAVE_S:
            folder.save()
            is_saved, saved_at = True, now


def _runs(journal: Journal) -> int:
    return sum(tally.runs for tally in journal.scenarios)


def _counts(journal: Journal) -> str:
    diverged = sum(tally.diverged for tally in journal.scenarios)
    unanswered = sum(tally.unanswered for tally in journal.scenarios)
    return f"{diverged:,} diverged" + (f", {unanswered:,} had no answer" if unanswered else "")


def _progress_line(journal: Journal, limits: _Limits) -> str:
    runs, seconds = _runs(journal), journal.elapsed_ms / 1000
    of_runs = f" of {limits.runs:,}" if limits.runs < MAX_RUNS else ""
    of_seconds = f" of {limits.seconds:,.0f}" if limits.seconds < math.inf else ""
    return (
        f"soaking: {runs:,}{of_runs} runs in {seconds:,.0f}{of_seconds} s, "
        f"{runs / (seconds or 1):,.2f} a second, {_counts(journal)}"
    )


def _standing(folder: SoakFolder, output: PathLike | None) -> str:
    """For a soak that was cut short."""
    journal = folder.reload()
    counts = f"Runs so far: {_runs(journal):,}, of which {_counts(journal)}."
    if not _runs(journal):
        return ""
    if output is not None:
        return f"{counts} The same command goes on from there."
    if any(folder.kept()):
        return f"{counts} They are kept in {folder.path}, and -o with that folder goes on."
    return counts


def _listed(
    scenarios: Scenario | PathLike | Iterable[Scenario | PathLike],
) -> Iterator[Scenario | PathLike]:
    for each in [scenarios] if isinstance(scenarios, Scenario | str | os.PathLike) else scenarios:
        yield from [each] if isinstance(each, Scenario) else find_scenarios(each)


def _is_beside_a_kept_run(path: Path) -> bool:
    return any(path.parent.glob("run-*"))
