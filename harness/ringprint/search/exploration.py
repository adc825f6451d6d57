"""A whole search: spread the schedules over boots, then shrink and record what failed."""

import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.files import PathLike, make_folder
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import scratch_folder
from ringprint.compare.expectations import Check, check_recording, phrase_bytes
from ringprint.elf.warnings import warnings_in
from ringprint.engines import Boot, Run, engine_of, prepare, runs
from ringprint.engines.runs import Execution
from ringprint.engines.searching import (
    ROUND_SCHEDULES,
    STRATEGIES,
    Findings,
    Hit,
    Searcher,
    SearchTerms,
    Shrunk,
)
from ringprint.pool import PoolChoice
from ringprint.recording import Outcome, Recording, check_destination
from ringprint.recording.layout import OutcomeKind
from ringprint.scenario import Scenario, resolve
from ringprint.scenario.model import Explore
from ringprint.search.story import StoryLine, tell

DEFAULT_SCHEDULES = 2000
DEFAULT_CHECKS = ("heap", "sync")
DEFAULT_TIMEOUT_S = 10  # a million steps each, which a livelock may have to run through
MAX_SCHEDULES = 10**15
_MOST_ROUNDS_A_TASK = 40
_PLACED = (OutcomeKind.ASSERT, OutcomeKind.FAULT, OutcomeKind.HEAP, OutcomeKind.MISUSE)
_HERE = PoolChoice()
# Equal to the defaults, but told apart from arguments, so that a scenario's own keys can win.
_UNASKED_SCHEDULES: int = type("Unasked", (int,), {})(DEFAULT_SCHEDULES)
_UNASKED_STRATEGY: str = type("Unasked", (str,), {})("mix")


@dataclass(frozen=True)
class Failure:
    """One way to fail, with the simplest schedule found for it."""

    schedule: int  # the first that failed this way, from 1
    count: int  # of schedules that did
    recorded: Execution
    unmet: tuple[Check, ...]  # of [expect]
    preemptions: int
    preemptions_before: int  # shrinking
    story: tuple[StoryLine, ...]
    story_left_out: int  # lines at its start
    is_at_limit: bool = False  # it took all its steps, so more might have let it end

    @property
    def outcome(self) -> Outcome:
        return self.recorded.outcome

    @property
    def recording(self) -> Path:
        return Path(self.recorded)


@dataclass(frozen=True)
class Exploration:
    """What a search came to. Having no failures is no proof that there are none."""

    name: str
    strategy: str
    seed: int
    schedules: int
    steps: int
    threads: int  # the most at one time
    seconds: float  # of the search, without building and shrinking
    failures: tuple[Failure, ...]
    warnings: tuple[str, ...] = ()  # of the build: where threads may never have been switched
    checks: tuple[str, ...] = ()  # that were made in every schedule
    memory_model: str = "sc"
    complete: bool = False  # whether there is no schedule that was left out


def explore(
    scenario: Scenario | PathLike,
    output: PathLike | None = None,
    *,
    schedules: int = _UNASKED_SCHEDULES,
    strategy: str = _UNASKED_STRATEGY,
    check: str | Sequence[str] | None = None,
    memory_model: str | None = None,
    keep_going: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cluster_wait: float | str | None = None,
    force: bool = False,
    progress: Progress = silent,
    **options: object,
) -> Exploration:
    """Runs up to `schedules` schedules, and stops at the first failure unless `keep_going`.

    Failures are recorded as failure-1, failure-2 and so on in the folder `output`, by default a
    new temporary one. `options` replace keys of the scenario, as in `seed=7`. `cluster` is the
    address of a Dask scheduler, whose workers then do the search. `schedules`, `strategy`,
    `check` and `memory_model` replace the keys of the scenario's [explore].
    """
    where = PoolChoice.of(jobs, cluster, cluster_wait)
    fixed = {"scheduler": "seeded", "order": options.get("order") or "memory"}
    loaded = resolve(scenario, {})
    asked = (loaded.explore or Explore()).replaced(
        schedules=None if schedules is _UNASKED_SCHEDULES else schedules,
        strategy=None if strategy is _UNASKED_STRATEGY else strategy,
        check=check,
        memory_model=memory_model,
    )
    schedules = DEFAULT_SCHEDULES if asked.schedules is None else asked.schedules
    strategy = "mix" if asked.strategy is None else asked.strategy
    _check(schedules, strategy, options)
    resolved = resolve(loaded, {**options, **(fixed if loaded.program else {})})
    if "timeout" not in resolved.record.model_fields_set:
        resolved = resolved.with_options(timeout=DEFAULT_TIMEOUT_S)
    earlier = [] if output is None else _claim(Path(output), force)
    progress(f"building {resolved.name}")
    boot = with_checks(prepare(resolved, for_command="explore"), asked)
    searcher = searcher_for(resolved, boot, strategy, keep_going=keep_going)

    started = time.monotonic()
    findings = search(
        searcher, schedules, where, lambda line: progress(f"searching {resolved.name}: {line}")
    )
    seconds = time.monotonic() - started

    failures: list[Failure] = []
    temporary = scratch_folder(lambda _: len(failures) == len(findings.hits))
    with temporary if output is None else nullcontext(Path(output)) as folder:
        for number, hit in enumerate(findings.hits, 1):
            progress(f"shrinking schedule {hit.schedule + 1:,}")
            path = folder / f"failure-{number}"
            failures.append(_hand_over(searcher, hit, resolved, boot, path, progress))
    for path in earlier:
        if path.name not in {failure.recording.name for failure in failures}:
            shutil.rmtree(path)
    return Exploration(
        resolved.name,
        strategy,
        resolved.record.seed,
        findings.schedules,
        findings.steps,
        findings.threads,
        seconds,
        tuple(failures),
        warnings_in(boot.program),
        checks=boot.context.checks,
        memory_model=boot.context.memory_model,
    )


def with_checks(boot: Boot, asked: Explore) -> Boot:
    """They go into the context with the memory model, so a failure's recording keeps both."""
    model = asked.memory_model or "sc"
    if boot.context.runtime != 1:
        checks = DEFAULT_CHECKS if asked.check is None else asked.check
        update = {"checks": checks, "memory_model": model}
        return replace(boot, context=boot.context.model_copy(update=update))
    if asked.check or model != "sc":
        lacks, instead = ("checks", "check none") if asked.check else (model, "memory-model sc")
        raise BadInput(f"Run-time 1 has no {lacks}. Remove program.runtime, or use --{instead}.")
    return boot


def searcher_for(
    scenario: Scenario, boot: Boot, strategy: str, *, keep_going: bool = False
) -> Searcher:
    expect = scenario.expect
    status = expect.status or 0
    may_exit = expect.allows("exit", status) and 0 <= status <= 255
    output = None if expect.output is None else expect.output.encode()
    phrases = tuple((phrase_bytes(text), is_wanted) for text, is_wanted in expect.phrases)
    terms = SearchTerms(strategy, status if may_exit else None, output, keep_going, phrases)
    return engine_of(boot.context).searcher(boot, terms)


def search(
    searcher: Searcher, schedules: int, where: PoolChoice = _HERE, progress: Progress = silent
) -> Findings:
    """Rounds are independent and are taken in order, so how they are shared out changes nothing."""

    def on_count(count: int) -> None:
        progress(f"{count:,} of {schedules:,} schedules")

    on_count(0)
    if where.cluster is None and (where.jobs in (None, 1) or schedules <= ROUND_SCHEDULES):
        return searcher.search(range(schedules), on_count)
    total = Findings()
    with where.open(progress) as pool:
        for findings in pool.map(searcher.search, _shares(schedules, pool.slots)):
            total = total.then(findings)
            on_count(total.schedules)
            if total.hits and not searcher.terms.keep_going:
                break
    return total


def _shares(schedules: int, slots: int) -> Iterator[range]:
    """Whole rounds in even shares, as many for each slot, so that all slots end together."""
    rounds = -(-schedules // ROUND_SCHEDULES)
    count = min(rounds, slots * -(-rounds // (slots * _MOST_ROUNDS_A_TASK)))
    for share in range(count):
        first, end = (rounds * each // count * ROUND_SCHEDULES for each in (share, share + 1))
        yield range(first, min(end, schedules))


def _check(schedules: int, strategy: str, options: dict[str, object]) -> None:
    if not 1 <= schedules <= MAX_SCHEDULES:
        raise BadInput(
            f"A search of {schedules} schedules has no answer. Ask for 1 to {MAX_SCHEDULES:,}."
        )
    if strategy not in STRATEGIES:
        raise BadInput(f"There is no strategy {strategy!r}. Choose from {', '.join(STRATEGIES)}.")
    if str(options.get("scheduler") or "seeded").lower() != "seeded":
        raise BadInput("A search chooses each schedule itself. Leave out --scheduler.")


def _claim(folder: Path, force: bool) -> list[Path]:
    """The failures of an earlier search in this folder, which must not pass for this one's."""
    make_folder(folder)
    earlier = sorted(path for path in folder.iterdir() if re.fullmatch(r"failure-\d+", path.name))
    for path in earlier:
        check_destination(path, overwrite=force)
    return earlier


def _hand_over(
    searcher: Searcher,
    hit: Hit,
    scenario: Scenario,
    boot: Boot,
    path: Path,
    progress: Progress,
) -> Failure:
    """Records the shrunk schedule in a fresh boot, and checks that it fails as in the search."""

    def record(shrunk: Shrunk) -> Run:
        planned = replace(boot, context=boot.context.model_copy(update={"plan": shrunk.plan}))
        return runs.record(planned, scenario, path, overwrite=True, progress=progress)

    shrunk = searcher.shrink(hit)
    recording, seconds = record(shrunk)
    if hit.symptom.is_at_limit and recording.summary.outcome.kind != "timeout":
        shrunk = searcher.shrink(hit, in_full=True)
        recording, seconds = record(shrunk)

    recorded = Execution.of(recording, seconds)
    expect = scenario.expect.model_copy(update={"fingerprint": None})
    checks = check_recording(expect, recording)
    unmet = tuple(check for check in checks if not check.passed)
    if not _shows(hit, recording, unmet):
        shutil.rmtree(path)
        raise NoAnswer(
            f"Schedule {hit.schedule + 1} failed in the search, but not in the same way in a fresh "
            f"boot ({recorded.outcome.description}). That is a fault of ringprint's own."
        )
    return Failure(
        schedule=hit.schedule + 1,
        count=hit.count,
        recorded=recorded,
        unmet=unmet,
        preemptions=shrunk.preemptions,
        preemptions_before=shrunk.preemptions_before,
        story=tuple(tell(shrunk.notes, recording)),
        story_left_out=shrunk.notes_left_out,
        is_at_limit=hit.symptom.is_at_limit,
    )


def _shows(hit: Hit, recording: Recording, unmet: tuple[Check, ...]) -> bool:
    symptom, outcome = hit.symptom, recording.summary.outcome
    expected = OutcomeKind.label_of(symptom.outcome), symptom.status
    if (outcome.kind, outcome.status or 0) != expected:
        return False
    if symptom.outcome in _PLACED:
        return (outcome.file, outcome.line) == recording.symbols.place(symptom.place)
    return not symptom.has_wrong_output or any(check.name.startswith("output") for check in unmet)
