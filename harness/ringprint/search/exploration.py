"""A whole search: spread the schedules over boots, then shrink and record what failed."""

import re
import shutil
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.files import PathLike
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import scratch_folder
from ringprint.compare.expectations import Check, check_recording, phrase_bytes
from ringprint.elf.warnings import warnings_in
from ringprint.engines import Boot, Run, engine_of, prepare, runs
from ringprint.engines.runs import Execution
from ringprint.engines.searching import (
    STEPS_PER_MS,
    STRATEGIES,
    Hit,
    Searcher,
    SearchTerms,
    Shrunk,
    Stop,
    place_of_line,
)
from ringprint.pool import PoolChoice, duration
from ringprint.recording import Outcome, Recording, check_destination
from ringprint.recording.destinations import make_output_folder
from ringprint.recording.layout import OutcomeKind
from ringprint.recording.story import PassingSchedule, Story, StoryBlock, StoryLine, Unmet
from ringprint.scenario import Scenario, resolve
from ringprint.scenario.model import Explore
from ringprint.search import exhaustive
from ringprint.search.sharing import search
from ringprint.search.story import tell
from ringprint.search.subjects import for_command, for_image, start_of

DEFAULT_SCHEDULES = 2000
DEFAULT_CHECKS = ("heap", "sync")
DEFAULT_TIMEOUT_S = 10  # a million steps each, which a livelock may have to run through
IMAGE_TIMEOUT_S = 1  # since a kernel's deadlock spins, and slowly, up to the limit
FIRST_RUN_STEPS = 100_000_000  # with no timeout given, the most that the limit waits to follow
IMAGE_FIRST_RUN_STEPS = 20_000_000
MAX_SCHEDULES = 10**15
_PLACED = (OutcomeKind.ASSERT, OutcomeKind.FAULT, OutcomeKind.HEAP, OutcomeKind.MISUSE)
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
    blocks: tuple[StoryBlock, ...] = ()  # of the heap, that the story mentions
    passing: PassingSchedule | None = None  # the nearest, if one was found
    schedules_tried: int = 0  # in the search for that

    @property
    def outcome(self) -> Outcome:
        return self.recorded.outcome

    @property
    def recording(self) -> Path:
        return Path(self.recorded)


@dataclass(frozen=True)
class Exploration:
    """What a search came to. Having no failures is no proof, unless it is `complete`."""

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
    stopped: Stop | None = None  # what ended it before its last schedule, other than a failure
    set_up_steps: int = 0  # that were taken once for all schedules, and are not among `steps`
    step_limit: int = 0  # of one run, with its set-up
    preemptions: int | None = None  # the bound of an exhaustive search
    complete_within_bound: bool = False  # whether none was left out but those with more
    gaps: tuple[str, ...] = ()  # why an exhaustive search cannot be complete, however long it is
    repeats: int = 0  # its runs that were found to stand for no new schedule
    is_command: bool = False  # a Linux command, which has no checks and one memory model
    is_image: bool = False  # likewise. Its steps are instructions, and its threads are vCPUs


class SearchInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped a search. What it had covered and found is in `exploration`."""

    def __init__(self, exploration: Exploration) -> None:
        super().__init__(exploration)
        self.exploration = exploration


def explore(
    scenario: Scenario | PathLike,
    output: PathLike | None = None,
    *,
    schedules: int = _UNASKED_SCHEDULES,
    strategy: str = _UNASKED_STRATEGY,
    preemptions: int | None = None,
    check: str | Sequence[str] | None = None,
    memory_model: str | None = None,
    time_limit: float | str | None = None,
    start: str | None = None,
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
    `preemptions`, `check` and `memory_model` replace the keys of the scenario's [explore],
    `time_limit` its `for`, and `start` its `from`. After Ctrl-C, this records what was found and
    then raises `SearchInterrupted`.
    """
    where = PoolChoice.of(jobs, cluster, cluster_wait)
    fixed = {"scheduler": "seeded", "order": options.get("order") or "memory"}
    loaded = resolve(scenario, {})
    asked = (loaded.explore or Explore()).replaced(
        schedules=None if schedules is _UNASKED_SCHEDULES else schedules,
        strategy=None if strategy is _UNASKED_STRATEGY else strategy,
        check=check,
        memory_model=memory_model,
        **{"from": start},
    )
    time_limit_s = asked.time_limit if time_limit is None else duration("--for", time_limit)
    strategy = "mix" if asked.strategy is None else asked.strategy
    is_exhaustive = strategy == "exhaustive"
    usual = exhaustive.DEFAULT_SCHEDULES if is_exhaustive else DEFAULT_SCHEDULES
    unasked = usual if time_limit_s is None else MAX_SCHEDULES
    schedules = unasked if asked.schedules is None else asked.schedules
    _check(schedules, strategy, options)
    # The scenario's bound is no obstacle to trying another strategy.
    bound = asked.replaced(preemptions=preemptions).preemptions if is_exhaustive else preemptions
    exhaustive.check_request(strategy, bound, cluster)
    resolved = resolve(loaded, {**options, **(fixed if loaded.program else {})})
    if asked.start and not resolved.image:
        raise BadInput("--from, or explore.from, is for an [image]. Leave it out.")
    if resolved.command:
        resolved = for_command(resolved, asked)
    elif resolved.image:
        resolved = for_image(resolved, asked)
    if asked.memory_model == "tso" and resolved.record.order != "memory":
        raise BadInput("The model tso has to see every access. Leave out --order sync.")
    if "races" in (asked.check or ()) and resolved.record.order != "memory":
        raise BadInput(
            "The check for races has to see every access. Leave out --order sync, or name the "
            "other checks: --check heap,sync,spurious."
        )
    ceiling = IMAGE_FIRST_RUN_STEPS if resolved.image else FIRST_RUN_STEPS
    ceiling = 0 if resolved.sets("record.timeout") else ceiling
    if ceiling:
        usual_s = IMAGE_TIMEOUT_S if resolved.image else DEFAULT_TIMEOUT_S
        resolved = resolved.with_options(timeout=usual_s)
    earlier = [] if output is None else _claim(Path(output), force)
    progress(f"building {resolved.name}")
    boot = with_checks(prepare(resolved, progress, for_command="explore"), asked)
    start = start_of(resolved, boot, asked)
    searcher = searcher_for(
        resolved,
        boot,
        strategy,
        keep_going=keep_going,
        step_ceiling=ceiling,
        preemptions=bound,
        start=start,
    )

    def on_count(line: str) -> None:
        progress(f"searching {resolved.name}: {line}")

    started = time.monotonic()
    if is_exhaustive:
        exhaustive.check_boot(boot)
        findings = exhaustive.exhaust(searcher, schedules, on_count, time_limit_s)
    else:
        findings = search(searcher, schedules, where, on_count, time_limit_s)
    seconds = time.monotonic() - started
    if findings.stopped == "time" and not findings.schedules:
        raise NoAnswer(f"The first schedule did not end within {time_limit_s:g} s. Raise --for.")
    if findings.step_limit:
        timeout = {"timeout_ms": findings.step_limit // STEPS_PER_MS}
        boot = replace(boot, context=boot.context.model_copy(update=timeout))
    shrinker = searcher_for(resolved, boot, strategy, start=start)

    def hand_over(hit: Hit, path: Path) -> Failure:
        is_hurried = findings.stopped == "interrupt"
        progress(f"shrinking schedule {hit.schedule + 1:,}" + " (Ctrl-C gives it up)" * is_hurried)
        return _hand_over(shrinker, hit, resolved, boot, path, progress, hurried=is_hurried)

    failures: list[Failure] = []
    temporary = scratch_folder(lambda _: len(failures) == len(findings.hits))
    with temporary if output is None else nullcontext(Path(output)) as folder:
        for number, hit in enumerate(findings.hits, 1):
            path = folder / f"failure-{number}"
            try:
                failures.append(hand_over(hit, path))
            except KeyboardInterrupt:
                if findings.stopped == "interrupt":
                    raise
                findings = replace(findings, stopped="interrupt")
                failures.append(hand_over(hit, path))
    for path in earlier if findings.schedules else ():
        if path.name not in {failure.recording.name for failure in failures}:
            shutil.rmtree(path)
    exploration = Exploration(
        resolved.name,
        strategy,
        resolved.record.seed,
        findings.schedules,
        findings.steps,
        findings.threads,
        seconds,
        tuple(failures),
        (*warnings_in(boot.program), *_unsteered(findings.unsteered), *_unseen(boot)),
        checks=boot.context.checks,
        memory_model=boot.context.memory_model,
        stopped=findings.stopped,
        set_up_steps=findings.set_up_steps,
        step_limit=boot.context.timeout_ms * STEPS_PER_MS,
        is_command=resolved.command is not None,
        is_image=resolved.image is not None,
    )
    if coverage := findings.coverage:
        gaps = tuple(exhaustive.gaps_in(coverage, boot))
        is_covered = coverage.is_finished and not gaps
        exploration = replace(
            exploration,
            complete=is_covered and not coverage.has_met_bound,
            preemptions=bound,
            complete_within_bound=is_covered,
            gaps=gaps,
            repeats=coverage.repeats,
        )
    if findings.stopped == "interrupt":
        raise SearchInterrupted(exploration)
    return exploration


def with_checks(boot: Boot, asked: Explore) -> Boot:
    """They go into the context with the memory model, so a failure's recording keeps both."""
    model = asked.memory_model or "sc"
    if boot.context.image:
        return boot
    if boot.context.runtime != 1:
        checks = DEFAULT_CHECKS if asked.check is None else asked.check
        update = {"checks": checks, "memory_model": model}
        return replace(boot, context=boot.context.model_copy(update=update))
    if asked.check or model != "sc":
        lacks, instead = ("checks", "check none") if asked.check else (model, "memory-model sc")
        raise BadInput(f"Run-time 1 has no {lacks}. Remove program.runtime, or use --{instead}.")
    if asked.strategy == "values":
        raise BadInput("Run-time 1 has no strategy values. Remove program.runtime, or use another.")
    return boot


def searcher_for(
    scenario: Scenario,
    boot: Boot,
    strategy: str,
    *,
    keep_going: bool = False,
    step_ceiling: int = 0,
    preemptions: int | None = None,
    start: str | None = None,
) -> Searcher:
    expect = scenario.expect
    status = expect.status or 0
    may_exit = expect.allows("exit", status) and 0 <= status <= 255
    output = None if expect.output is None else expect.output.encode()
    phrases = tuple((phrase_bytes(text), is_wanted) for text, is_wanted in expect.phrases)
    good_status = status if may_exit else None
    terms = SearchTerms(
        strategy, good_status, output, keep_going, phrases, step_ceiling, preemptions, start
    )
    return engine_of(boot.context).searcher(boot, terms)


def _check(schedules: int, strategy: str, options: dict[str, object]) -> None:
    if not 1 <= schedules <= MAX_SCHEDULES:
        raise BadInput(
            f"A search of {schedules} schedules has no answer. Ask for 1 to {MAX_SCHEDULES:,}."
        )
    if strategy not in STRATEGIES:
        raise BadInput(f"There is no strategy {strategy!r}. Choose from {', '.join(STRATEGIES)}.")
    if str(options.get("scheduler") or "seeded").lower() != "seeded":
        raise BadInput("A search chooses each schedule itself. Leave out --scheduler.")


def _unsteered(schedules: int) -> list[str]:
    text = (
        f"in {schedules:,} of the schedules, Linux was left to run some threads as it liked: the "
        "run was too long to steer to its end, or a thread could not be made to wait"
    )
    return [text] if schedules else []


def _unseen(boot: Boot) -> list[str]:
    is_partial = "heap" in boot.context.checks and boot.context.order == "sync"
    return ["with --order sync, the check of the heap sees no plain load or store"] * is_partial


def _claim(folder: Path, force: bool) -> list[Path]:
    """The failures of an earlier search in this folder, which must not pass for this one's."""
    make_output_folder(folder)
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
    *,
    hurried: bool,
) -> Failure:
    """Records the shrunk schedule in a fresh boot, and checks that it fails as in the search."""

    expect = scenario.expect.model_copy(update={"fingerprint": None})
    stories: list[Story] = []

    def unmet_by(recording: Recording) -> tuple[Check, ...]:
        return tuple(check for check in check_recording(expect, recording) if not check.passed)

    def record(shrunk: Shrunk) -> Run:
        def teller(recording: Recording) -> Story:
            unmet = (Unmet(each.name, each.expected, each.actual) for each in unmet_by(recording))
            stories.append(replace(tell(shrunk, recording), unmet=tuple(unmet)))
            return stories[-1]

        plan = None if shrunk.variation else shrunk.plan
        schedule = {"plan": plan, "sites": shrunk.sites, "variation": shrunk.variation}
        planned = replace(boot, context=boot.context.model_copy(update=schedule))
        return runs.record(
            planned, scenario, path, overwrite=True, progress=progress, teller=teller
        )

    shrunk = searcher.shrink(hit, hurried=hurried)
    recording, seconds = record(shrunk)
    if hit.symptom.is_at_limit and recording.summary.outcome.kind != "timeout":
        shrunk = searcher.shrink(hit, in_full=True, hurried=hurried)
        recording, seconds = record(shrunk)

    recorded = Execution.of(recording, seconds)
    unmet = unmet_by(recording)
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
        story=stories[-1].lines,
        story_left_out=shrunk.notes_left_out,
        is_at_limit=hit.symptom.is_at_limit,
        blocks=stories[-1].blocks,
        passing=stories[-1].passing,
        schedules_tried=stories[-1].schedules_tried,
    )


def _shows(hit: Hit, recording: Recording, unmet: tuple[Check, ...]) -> bool:
    symptom, outcome = hit.symptom, recording.summary.outcome
    expected = OutcomeKind.label_of(symptom.outcome), symptom.status
    if (outcome.kind, outcome.status or 0) != expected:
        return False
    if symptom.outcome in _PLACED and recording.context.image:
        return place_of_line(outcome.file, outcome.line) == symptom.place
    if symptom.outcome in _PLACED:
        return (outcome.file, outcome.line) == recording.symbols.place(symptom.place)
    return not symptom.has_wrong_output or any(check.name.startswith("output") for check in unmet)
