"""Records a scenario, replays each of its cases, and holds them against its expectations."""

import contextlib
import functools
import re
import shutil
import time
import unicodedata
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ringprint.api.runs import make_recording, replay
from ringprint.base.errors import BadInput, RingprintError
from ringprint.base.files import PathLike, make_folder
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import scratch_folder
from ringprint.base.text import shell_line
from ringprint.compare.excerpt import outcome_lines
from ringprint.compare.expectations import Check, check_case, check_recording
from ringprint.engines.runs import Execution, Replayed
from ringprint.pool import CheckCancelled, local_pool
from ringprint.recording import Recording, check_destination, load_recording
from ringprint.recording.destinations import check_file_destination
from ringprint.scenario import Case, Scenario, resolve


@dataclass(frozen=True)
class CaseResult:
    case: Case
    replayed: Replayed
    check: Check
    seconds: float
    report: Path | None = None  # of a failure: the recording beside this replay

    @property
    def failure(self) -> list[str]:
        """Why the case failed, in plain lines. Empty if it passed."""
        if self.check.passed:
            return []
        lines = [f"expected {self.check.expected}, got {self.check.actual}"]
        if first := self.replayed.first_divergence:
            where = f" ({first.file}:{first.line})" if first.file else ""
            unit = "checkpoint" if first.is_checkpoint else f"CPU {first.cpu}, event"
            lines.append(
                f"First divergence at {unit} {first.id}{where}: "
                f"{first.field} was {first.recorded}, and is {first.replayed} in the replay."
            )
        return [*lines, *filter(None, [self.replayed.advice]), *_report_line(self.report)]


@dataclass(frozen=True)
class ScenarioResult:
    scenario: Scenario
    recorded: Execution | None = None  # None after an error in recording
    checks: tuple[Check, ...] = ()  # of [expect]
    cases: tuple[CaseResult, ...] = ()
    seconds: float = 0  # to build and record
    error: RingprintError | None = None  # what cut it short
    report: Path | None = None  # of a recording that falls short of [expect]

    @property
    def all_checks(self) -> tuple[Check, ...]:
        return (*self.checks, *(case.check for case in self.cases))

    @property
    def passed(self) -> bool:
        return self.error is None and all(check.passed for check in self.all_checks)

    @property
    def unmet_expectations(self) -> list[str]:
        """Where the recording falls short of [expect], in plain lines."""
        lines = [check.shortfall for check in self.checks if not check.passed]
        if not (lines and self.recorded):
            return []
        return [*lines, *outcome_lines(self.recorded.outcome), *_report_line(self.report)]

    @property
    def failure(self) -> list[str]:
        """All that went wrong, an error first, and how to see it again, in plain lines."""
        cases = (f"{each.case.title}: {line}" for each in self.cases for line in each.failure)
        error = [str(self.error)] if self.error else []
        return [*error, *self.unmet_expectations, *cases, *self.reproduction]

    @property
    def reports(self) -> list[Path]:
        """A web page for each failure."""
        return [each for each in (self.report, *(case.report for case in self.cases)) if each]

    @property
    def reproduction(self) -> list[str]:
        """Command lines that show each failure again."""
        if self.passed or self.recorded is None:
            return []
        path = self.recorded.path
        cases = [each.case for each in self.cases if not each.check.passed]
        cases += self.scenario.cases[len(self.cases) :][:1]  # the one that met an error
        if not all(check.passed for check in self.checks):
            cases.insert(0, Case())
        commands = (["ringprint", "replay", path, *case.replay_options] for case in cases)
        return list(dict.fromkeys(map(shell_line, commands)))


def _report_line(report: Path | None) -> list[str]:
    return [f"Report: {report}"] if report else []


def run(
    scenario: Scenario | PathLike,
    output: PathLike | None = None,
    *,
    force: bool = False,
    progress: Progress = silent,
    **options: object,
) -> ScenarioResult:
    """Runs one scenario. Without `output`, its recording is kept only if it does not pass."""
    if (resolved := resolve(scenario, options)).is_sweep:
        raise BadInput(f"{resolved.path} has a [sweep] or a [measure]. Call run_sweep for it.")
    (result,) = run_all([resolved], output, force=force, progress=progress)
    if result.error:
        raise result.error
    return result


def run_all(
    scenarios: Sequence[Scenario],
    output: PathLike | None = None,
    *,
    keep: bool = False,
    force: bool = False,
    jobs: int = 1,
    progress: Progress = silent,
) -> Generator[ScenarioResult, None, None]:
    """Yields each scenario's result, in order. An error in one does not stop the others.

    Without `output`, recordings go to a temporary folder, where only those of scenarios that did
    not pass stay, or all with `keep`. Each failure leaves a report beside them.
    """
    kept: set[Path | None] = set()
    with _temporary(kept) if output is None else contextlib.nullcontext(Path(output)) as folder:
        paths = [folder / name for name in folder_names(scenarios)]
        for scenario, path in zip(scenarios, paths, strict=True):
            check_destination(path, overwrite=force)
            for report in _report_paths(scenario, path):
                check_file_destination(report, overwrite=force)
        make_folder(folder)
        jobs = min(jobs, len(scenarios))
        work = functools.partial(
            _run_one,
            keep=keep or output is not None,
            force=force,
            progress=progress if jobs == 1 else silent,
        )
        # Work whose process dies is not tried again, since it may have written half of its files.
        with local_pool(jobs, tries=1) as pool:
            results = pool.map(work, zip(scenarios, paths, strict=True))
            for scenario in scenarios:
                progress(f"running {scenario.name}")
                result = next(results)
                kept.add(result.recorded.path if result.recorded else None)
                kept.update(case.replayed.execution.path for case in result.cases)
                kept.update(result.reports)
                yield result


@contextlib.contextmanager
def _temporary(kept: set[Path | None]) -> Iterator[Path]:
    """A folder in which only what is in `kept` by the end stays."""
    with scratch_folder(kept.__contains__) as folder:
        try:
            yield folder
        except BaseException:
            kept.clear()  # nobody would be told where it is
            raise


def folder_names(scenarios: Sequence[Scenario]) -> list[str]:
    """Safe, and distinct even where letter case is not. None has a dot, as a replay's name has."""
    names: dict[str, str] = {}
    for scenario in scenarios:
        plain = unicodedata.normalize("NFKD", scenario.name).encode("ascii", "ignore").decode()
        name = stem = re.sub(r"[^\w-]+", "-", plain)[:50].strip("-") or "scenario"
        count = 1
        while name.lower() in names:
            count += 1
            name = f"{stem}-{count}"
        names[name.lower()] = name
    return list(names.values())


def _case_path(path: Path, number: int) -> Path:
    return path.with_name(f"{path.name}.case-{number}")


def _report_path(recording: Path) -> Path:
    return recording.with_name(f"{recording.name}.html")


def _report_paths(scenario: Scenario, path: Path) -> list[Path]:
    cases = (_case_path(path, number + 1) for number in range(len(scenario.cases)))
    return [_report_path(each) for each in (path, *cases)]


def _run_one(
    task: tuple[Scenario, Path], _: CheckCancelled, *, keep: bool, force: bool, progress: Progress
) -> ScenarioResult:
    scenario, path = task
    make = functools.partial(make_recording, scenario, path, force, progress)
    return with_reports(judge(scenario, path, make, keep=keep, force=force, progress=progress))


def judge(
    scenario: Scenario,
    path: Path,
    make: Callable[[], tuple[Recording, Execution]],
    *,
    keep: bool,
    force: bool,
    progress: Progress,
) -> ScenarioResult:
    """Holds the recording that `make` leaves at `path` against [expect] and each case."""
    result, started = ScenarioResult(scenario), time.monotonic()
    try:
        recording, recorded = make()
        checks = check_recording(scenario.expect, recording)
        result = ScenarioResult(scenario, recorded, checks, seconds=time.monotonic() - started)
        for stale in _report_paths(scenario, path) if force else ():
            stale.unlink(missing_ok=True)
        for number, case in enumerate(scenario.cases, 1):
            done = _run_case(case, recording, _case_path(path, number), force, progress)
            result = replace(result, cases=(*result.cases, done))
    except RingprintError as error:
        return replace(result, error=error)
    if keep or not result.passed:
        return result
    shutil.rmtree(path)
    return replace(result, recorded=replace(recorded, path=None))


def _run_case(
    case: Case, recording: Recording, path: Path, force: bool, progress: Progress
) -> CaseResult:
    """Keeps the replay only if the case fails."""
    started = time.monotonic()
    replayed = replay(
        recording,
        path,
        perturb=case.perturb,
        parallel=case.parallel,
        force=force,
        progress=progress,
    )
    check = check_case(case, replayed.comparison, replayed.fault)
    seconds = time.monotonic() - started
    if check.passed:
        shutil.rmtree(path)
        replayed = replace(replayed, execution=replace(replayed.execution, path=None))
    return CaseResult(case, replayed, check, seconds)


def with_reports(result: ScenarioResult) -> ScenarioResult:
    """Writes a page beside the recording or the replay of each failure."""
    if result.recorded is None or all(check.passed for check in result.all_checks):
        return result
    from ringprint.api.report import write_report  # a run that passes has no need of it

    def reported(case: CaseResult) -> CaseResult:
        replayed = case.replayed.execution.path
        remarks = filter(None, (case.check.shortfall, case.replayed.advice))
        path = _report_path(replayed or recording.path)
        written = write_report(recording, replayed, output=path, remarks=remarks)
        return replace(case, report=written.path)

    try:
        recording = load_recording(result.recorded)
        if not all(check.passed for check in result.checks):
            path = _report_path(recording.path)
            written = write_report(recording, output=path, checks=result.checks)
            result = replace(result, report=written.path)
        cases = tuple(case if case.check.passed else reported(case) for case in result.cases)
    except RingprintError as error:
        return replace(result, error=result.error or error)
    return replace(result, cases=cases)
