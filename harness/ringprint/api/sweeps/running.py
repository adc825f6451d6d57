"""Keeps a pool busy with a sweep's combinations, and writes its table and its plot."""

import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ringprint.api.answers import scenario_json
from ringprint.api.scenarios import ScenarioResult, with_reports
from ringprint.api.sweeps import plot as plotting
from ringprint.api.sweeps import table as tabulating
from ringprint.api.sweeps.journal import Journal, folder_in_cache, open_journal
from ringprint.api.sweeps.results import Row, Sweep
from ringprint.api.sweeps.tasks import Trial, Tried, try_one
from ringprint.base.errors import BadInput, RingprintError
from ringprint.base.files import PathLike, write_output
from ringprint.base.progress import Progress, silent
from ringprint.engines.pinned import prepare_as_pinned
from ringprint.pool import Pool, PoolChoice, Task
from ringprint.recording.destinations import (
    check_file_destination,
    make_output_folder,
)
from ringprint.scenario import Scenario, resolve
from ringprint.scenario.grid import Combination, Grid, cell_text

_MOST_ERRORS_AT_THE_START = 20  # by then it is the scenario that is wrong, not a combination
_HEAD_BYTES = 1 << 20


def run_sweep(
    scenario: Scenario | PathLike,
    output: PathLike | None = None,
    *,
    table: PathLike | None = None,
    plot: PathLike | None = None,
    force: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cluster_wait: float | str | None = None,
    progress: Progress = silent,
    **options: object,
) -> Sweep:
    """Runs each combination that an earlier call with the same arguments left undone.

    The folder `output` keeps every recording. Without it, only those that fail are kept.
    """
    where, resolved = PoolChoice.of(jobs, cluster, cluster_wait), resolve(scenario, options)
    grid = Grid(resolved)
    table_path, plot_path = (None if each is None else Path(each) for each in (table, plot))
    if table_path:
        _check_output(table_path, tabulating.is_table, force)
    if plot_path:
        plotting.check(resolved, plot_path)
        _check_output(plot_path, plotting.is_plot, force)
    if table_path and plot_path and table_path.resolve() == plot_path.resolve():
        raise BadInput(f"{table_path} cannot be both the table and the plot. Name two files.")

    keeps = output is not None
    folder = folder_in_cache(resolved, table_path) if output is None else Path(output)
    _check_outside_inputs(folder, [*grid.subjects()] or [resolved])
    with open_journal(folder, keeps=keeps, force=force) as journal:
        with where.open(progress) as pool:
            runner = _Runner(resolved, grid, journal, pool, progress)
            try:
                rows = runner.run(keeps=keeps, is_remote=bool(cluster), replaces=force or not keeps)
            except (KeyboardInterrupt, RingprintError) as error:
                raise runner.cut_short(error) from None
        if table_path:
            write_output(table_path, tabulating.table_of(resolved, rows))
        if plot_path:
            write_output(plot_path, plotting.plot_of(resolved, rows, plot_path))
        journal.end(has_errors=any(row.error_kind for row in rows))
        if not keeps and all(row.passed for row in rows):
            shutil.rmtree(folder)
    kept = folder if any(row.recording for row in rows) else None
    return Sweep(resolved, rows, runner.resumed, kept, table_path, plot_path)


def _check_output(path: Path, is_ours: Callable[[bytes], bool], force: bool) -> None:
    """What an earlier sweep wrote is replaced, as it has to be for a sweep to grow."""
    if path.is_char_device() or path.is_fifo():
        return
    make_output_folder(path.parent)
    check_file_destination(path, overwrite=True)
    if path.exists() and not force:
        with path.open("rb") as file:
            start = file.read(_HEAD_BYTES)
        if start and not is_ours(start):
            raise BadInput(
                f"{path} exists, and no sweep wrote it. Remove it, or choose another name. "
                "--force replaces it too, but also starts a finished sweep afresh."
            )


def _check_outside_inputs(folder: Path, subjects: list[Scenario]) -> None:
    """Or each combination would be given the recordings of all before it."""
    above = {folder.resolve(), *folder.resolve().parents}
    for each in subjects:
        included = [each.folder / name for name in each.command.include] if each.command else []
        for path in (*included, *each.files.values()):
            if path.resolve() in above:
                raise BadInput(
                    f"{folder} is within {path}, which the program is given, so each run would "
                    "change the next one's inputs. Choose a folder outside it with -o."
                )


class _Runner:
    def __init__(
        self, scenario: Scenario, grid: Grid, journal: Journal, pool: Pool, progress: Progress
    ) -> None:
        self._scenario, self._grid, self._journal = scenario, grid, journal
        self._pool, self._progress = pool, progress
        self._rows: dict[str, Row] = {}
        self._under_way: dict[Task[Tried], tuple[Combination, str]] = {}  # with its digest
        self._failed = self._errors = self.resumed = 0

    def run(self, *, keeps: bool, is_remote: bool, replaces: bool) -> tuple[Row, ...]:
        def trial_of(combination: Combination) -> Trial:
            boot = prepare_as_pinned(combination.scenario, self._progress)
            place = self._journal.place_of(combination.title)
            return Trial(
                combination.scenario, boot, self._scenario.measure, place, keeps, is_remote
            )

        firsts: dict[str, tuple[Combination, str]] = {}  # of each program, command or image
        for combination in self._grid:
            self._report()
            try:
                trial = trial_of(combination)
            except BadInput as error:
                self._count(self._row(combination, "", _failed(combination, error)))
                continue
            digest, subject = trial.digest, getattr(combination.scenario, self._scenario.subject)
            firsts.setdefault(repr(subject), (combination, digest))
            if not self._is_done(combination.title, digest, replaces):
                self._journal.drop(combination.title)
                while not self._pool.has_room:
                    self._collect()
                self._under_way[self._pool.submit(try_one, trial)] = combination, digest
        # Each combination read the files when its turn came, and one table must not mix versions.
        changed = next(
            (each for each, was in firsts.values() if trial_of(each).digest != was), None
        )
        while self._under_way:
            self._collect()
        if changed:
            raise BadInput(
                f"The program or the inputs of {changed.title} changed while the sweep ran, so its "
                "rows are not of one version. Run it again with --force, which repeats only the "
                "rows that are out of date."
            )
        return tuple(self._rows[combination.title] for combination in self._grid)

    def cut_short(self, error: KeyboardInterrupt | RingprintError) -> BaseException:
        if not (done := len(self._rows) - self._errors) or isinstance(error, BadInput):
            return error
        note = f"{done:,} of {len(self._grid):,} are done. The same command goes on from there."
        if isinstance(error, RingprintError):
            return type(error)(f"{error}\n{note}")
        error.add_note(note)
        return error

    def _is_done(self, name: str, digest: str, replaces: bool) -> bool:
        if (earlier := self._journal.rows.get(name)) is None:
            return False
        if earlier.digest == digest:
            self._count(earlier)
            self.resumed += 1
            return True
        if not replaces:
            raise BadInput(
                f"{self._journal.folder} holds another result for {name}: its program, inputs, "
                "options or measures have changed since, or ringprint has. Choose another "
                "folder, or replace it with --force."
            )
        return False

    def _collect(self) -> None:
        self._report()
        for task in self._pool.wait():
            combination, digest = self._under_way.pop(task)
            try:
                tried = task.result()
                tried = replace(tried, result=with_reports(tried.unpacked_in(self._journal.folder)))
            except RingprintError as error:
                tried = _failed(combination, error)
            row = self._row(combination, digest, tried)
            if not row.error_kind:  # or the next call tries it again
                self._journal.add(row)
            self._count(row)

    def _count(self, row: Row) -> None:
        self._rows[row.name] = row
        self._failed += not row.passed
        self._errors += bool(row.error_kind)
        if row.error and self._errors == len(self._rows) == _MOST_ERRORS_AT_THE_START:
            raise type(row.error)(
                f"Each of the first {self._errors} combinations failed to run: {row.error}"
            )

    def _report(self) -> None:
        failed = f", of which {self._failed:,} failed" if self._failed else ""
        done = f"{len(self._rows):,} of {len(self._grid):,} combinations"
        self._progress(f"{self._scenario.name}: {done}{failed}")

    def _row(self, combination: Combination, digest: str, tried: Tried) -> Row:
        result, run = tried.result, tried.result.recorded
        return Row(
            name=combination.title,
            digest=digest,
            parameters=json.loads(json.dumps(combination.parameters, default=cell_text)),
            measured=dict.fromkeys(self._scenario.measure) | tried.measured,
            fingerprint=run.fingerprint if run else None,
            events=run.events if run else None,
            outcome=run.outcome.kind if run else "error",
            passed=result.passed,
            seconds=result.seconds + sum(case.seconds for case in result.cases),
            failure=tuple(result.failure),
            error_kind=result.error.kind if result.error else None,
            recording=run.path if run else None,
            details=json.dumps(scenario_json(result)),
        )


def _failed(combination: Combination, error: RingprintError) -> Tried:
    return Tried(ScenarioResult(combination.scenario, error=error), {})
