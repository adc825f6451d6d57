"""The commands that take a scenario."""

import contextlib
import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ringprint
from ringprint.base.errors import BadInput, RingprintError
from ringprint.base.text import printable, shell_line
from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.options import (
    POOL_KEYS,
    complete_scenario,
    configured,
    force_option,
    pool_options,
    scenario_options,
)
from ringprint.cli.terminal import Terminal

if TYPE_CHECKING:
    from ringprint.api.scenarios import ScenarioResult
    from ringprint.scenario import Scenario

_MOST_ERRORS = 5  # of a sweep's, that are printed


@command(
    "ringprint run paper",
    "ringprint run ./my-test --include testdata --seed 7 -- --verbose",
    "ringprint run queue.c --cpus 8 --cflags=-O2 -- 1000",
    "ringprint run scenarios/ --jobs 2 --junit results.xml -o recordings",
    "ringprint run lost-updates --jobs 2 --table lost.csv --plot lost.svg",
    program_args=True,
)
@click.argument(
    "names", metavar="SCENARIO...", nargs=-1, required=True, shell_complete=complete_scenario
)
@click.option("--output", "-o", type=PATH, metavar="DIR", help="Keep the recordings here.")
@force_option
@click.option("--junit", type=PATH, metavar="FILE", help="Also write the results as JUnit XML.")
@click.option("--table", type=PATH, metavar="FILE.csv", help="Write a sweep's results as a table.")
@click.option(
    "--plot", type=PATH, metavar="FILE.svg", help="Draw a sweep's results, as .svg, .pdf or .png."
)
@pool_options
@scenario_options
def run(
    terminal: Terminal,
    names: tuple[str, ...],
    output: Path | None,
    force: bool,
    junit: Path | None,
    table: Path | None,
    plot: Path | None,
    **options: Any,
) -> Answer:
    """Run a scenario, check its result, and check that it replays.

    A SCENARIO is an executable, a script, a C or C++ file, a TOML file, or the name of a bundled
    example. A folder stands for the TOML files in it. Without -o, recordings go to a temporary
    folder, and stay there after a failure or with --json.

    A TOML file may have a [sweep], which lists several values for some of its keys. It is then run
    once for each combination. After an interruption, the same command goes on where it stopped.
    """
    from ringprint.api.answers import error_json, scenario_json
    from ringprint.api.scenarios import ScenarioResult, folder_names
    from ringprint.pool import PoolChoice
    from ringprint.scenario import find_scenarios

    if junit:
        from ringprint.api.junit import prepare_junit, write_junit

        if junit.resolve() in (each.resolve() for each in (table, plot) if each):
            raise BadInput(
                f"{junit} cannot hold both the JUnit results and a sweep's. Name two files."
            )
        prepare_junit(junit)
    pool = {key: options.pop(key) for key in POOL_KEYS}
    jobs = PoolChoice.of(*pool.values()).jobs or 1
    scenarios = [configured(path, options) for name in names for path in find_scenarios(name)]
    if (table or plot) and len(scenarios) > 1:
        raise BadInput(f"A table or a plot is of one scenario, not {len(scenarios)}. Name one.")
    swept = [each for each in scenarios if each.is_sweep or table or plot]
    plain = [each for each in scenarios if not (each.is_sweep or table or plot)]
    if pool["cluster"] and not swept:
        raise BadInput(
            "--cluster shares out the combinations of a [sweep], and there is none. Leave it out, "
            "or use `ringprint soak` to run scenarios on a cluster."
        )
    results = _run_plain(terminal, plain, output, force, jobs) if plain else []
    sweeps: list[ringprint.Sweep] = []
    for scenario, name in zip(swept, folder_names([*plain, *swept])[len(plain) :], strict=True):
        from ringprint.cli.views.sweeps import sweep_view

        files: dict[str, Any] = {"table": table, "plot": plot, "force": force}
        folder = output and output / name
        try:
            sweep = ringprint.run_sweep(
                scenario, folder, **files, **pool, progress=terminal.progress
            )
        except RingprintError as refused:  # which, as for any scenario, stops no other
            terminal.error(refused)
            results.append(ScenarioResult(scenario, error=refused))
            continue
        terminal.show(*[""] * bool(results or sweeps), *sweep_view(sweep))
        for error in sweep.errors[:_MOST_ERRORS]:
            terminal.error(error)
        sweeps.append(sweep)
    if junit:
        write_junit([*results, *sweeps], junit)

    errors = [result.error for result in results if result.error]
    errors += [error for sweep in sweeps for error in sweep.errors]
    worst = max(errors, key=lambda error: error.exit_code, default=None)
    passed = all(result.passed for result in results) and all(each.passed for each in sweeps)
    rows = (row.to_json() for sweep in sweeps for row in sweep.rows)
    data = {"scenarios": itertools.chain(map(scenario_json, results), rows), **error_json(worst)}
    return Answer(data, worst.exit_code if worst else int(not passed))


def _run_plain(
    terminal: Terminal, scenarios: "list[Scenario]", output: Path | None, force: bool, jobs: int
) -> "list[ScenarioResult]":
    from ringprint.api.scenarios import run_all

    running = run_all(
        scenarios, output, keep=terminal.as_json, force=force, jobs=jobs, progress=terminal.progress
    )
    results = []
    with contextlib.closing(running):
        for result in running:
            results.append(result)
            if not terminal.as_json:
                from ringprint.cli.views.results import scenario_view

                terminal.show(*scenario_view(result, alone=len(scenarios) == 1))
            if result.error:
                terminal.error(result.error)
    if not terminal.as_json:
        from ringprint.cli.views.results import totals_view

        terminal.show(*totals_view(results))
    return results


@command(
    "ringprint record bank -o bank.rec",
    "ringprint record queue.c -o queue.rec --scheduler seeded --seed 7 -- 1000",
    program_args=True,
)
@click.argument("scenario", shell_complete=complete_scenario)
@click.option(
    "--output", "-o", type=PATH, metavar="REC", required=True, help="Write it to this new folder."
)
@force_option
@scenario_options
def record(terminal: Terminal, scenario: str, output: Path, force: bool, **options: Any) -> Answer:
    """Run a scenario once, and save the run as a recording.

    A SCENARIO is an executable, a script, a C or C++ file, a TOML file, or the name of a bundled
    example. The recording is kept even if the program fails.
    """
    from ringprint.api.answers import execution_json

    execution = ringprint.record(
        configured(scenario, options), output, force=force, progress=terminal.progress
    )
    if not terminal.as_json:
        from ringprint.cli.views.runs import recorded_view

        terminal.show(*recorded_view(execution))
    return Answer(execution_json(execution))


@command("ringprint build bank -o bank-images", program_args=True)
@click.argument("scenario", shell_complete=complete_scenario)
@click.option(
    "--output", "-o", type=PATH, metavar="DIR", required=True, help="Write the files here."
)
@force_option
@scenario_options
def build(terminal: Terminal, scenario: str, output: Path, force: bool, **options: Any) -> Answer:
    """Write out what would boot, and the QEMU command for it.

    Nothing is run. A SCENARIO is an executable, a script, a C or C++ file, a TOML file, or the name
    of a bundled example.
    """
    images = ringprint.build_images(
        configured(scenario, options), output, force=force, progress=terminal.progress
    )
    terminal.show(
        *(f"wrote {printable(path)}" for path in images.files),
        *(f"warning: {printable(warning)}" for warning in images.warnings),
        *("", *images.remarks, ""),
        f"  {shell_line(images.command)}",
    )
    files = [str(path) for path in images.files]
    return Answer({"files": files, "command": images.command, "warnings": images.warnings})
