"""The commands that take a scenario."""

import contextlib
from pathlib import Path
from typing import Any

import click

import ringprint
from ringprint.base.text import printable, shell_line
from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.options import (
    complete_scenario,
    configured,
    force_option,
    jobs_option,
    scenario_options,
)
from ringprint.cli.terminal import Terminal


@command(
    "ringprint run paper",
    "ringprint run ./my-test --include testdata --seed 7 -- --verbose",
    "ringprint run queue.c --cpus 8 --cflags=-O2 -- 1000",
    "ringprint run scenarios/ --jobs 2 --junit results.xml -o recordings",
    program_args=True,
)
@click.argument(
    "names", metavar="SCENARIO...", nargs=-1, required=True, shell_complete=complete_scenario
)
@click.option("--output", "-o", type=PATH, metavar="DIR", help="Keep the recordings here.")
@force_option
@click.option("--junit", type=PATH, metavar="FILE", help="Also write the results as JUnit XML.")
@jobs_option
@scenario_options
def run(
    terminal: Terminal,
    names: tuple[str, ...],
    output: Path | None,
    force: bool,
    junit: Path | None,
    jobs: int,
    **options: Any,
) -> Answer:
    """Record, replay each case, and check every expectation.

    A SCENARIO is a TOML file, a C or C++ file, a program that ringprint-cc linked, a Linux
    executable or script, a bundled name, or a folder of TOML files. Without -o, recordings go to a
    temporary folder, and stay there after a failure or with --json.
    """
    from ringprint.api.junit import prepare_junit, write_junit
    from ringprint.api.scenarios import run_all
    from ringprint.cli.answers import error_json, scenario_json
    from ringprint.scenario import find_scenarios

    if junit:
        prepare_junit(junit)
    scenarios = [configured(path, options) for name in names for path in find_scenarios(name)]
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
    if junit:
        write_junit(results, junit)
    if not terminal.as_json:
        from ringprint.cli.views.results import totals_view

        terminal.show(*totals_view(results))

    errors = [result.error for result in results if result.error]
    worst = max(errors, key=lambda error: error.exit_code, default=None)
    passed = all(result.passed for result in results)
    data = {"scenarios": [scenario_json(result) for result in results], **error_json(worst)}
    return Answer(data, worst.exit_code if worst else int(not passed))


@command(
    "ringprint record bank -o bank.rec",
    "ringprint record queue.c -o queue.rec --scheduler seeded --seed 7 -- 1000",
    program_args=True,
)
@click.argument("scenario", shell_complete=complete_scenario)
@click.option("--output", "-o", type=PATH, metavar="REC", required=True, help="A new folder.")
@force_option
@scenario_options
def record(terminal: Terminal, scenario: str, output: Path, force: bool, **options: Any) -> Answer:
    """Make a recording, however the program ends."""
    from ringprint.cli.answers import execution_json

    execution = ringprint.record(
        configured(scenario, options), output, force=force, progress=terminal.progress
    )
    if not terminal.as_json:
        from ringprint.cli.views.runs import recorded_view

        terminal.show(*recorded_view(execution))
    return Answer(execution_json(execution))


@command("ringprint build bank -o bank-images", program_args=True)
@click.argument("scenario", shell_complete=complete_scenario)
@click.option("--output", "-o", type=PATH, metavar="DIR", required=True, help="For the images.")
@force_option
@scenario_options
def build(terminal: Terminal, scenario: str, output: Path, force: bool, **options: Any) -> Answer:
    """Write the images, and the QEMU command that boots them."""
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
