"""The command that records and replays over and over."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ringprint.base.errors import NoAnswer
from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.options import (
    POOL_KEYS,
    complete_scenario,
    configured,
    pool_options,
    scenario_options,
)
from ringprint.cli.terminal import Terminal

if TYPE_CHECKING:
    from ringprint.soak import KeptRun, Soak


@command(
    "ringprint soak bank queue --runs 200 --jobs 2",
    "ringprint soak scenarios/ --for 8h -o night --cluster tcp://head:8786",
    program_args=True,
)
@click.argument(
    "names", metavar="SCENARIO...", nargs=-1, required=True, shell_complete=complete_scenario
)
@click.option(
    "--output",
    "-o",
    type=PATH,
    metavar="DIR",
    help="Keep progress, and each run that differs, here.",
)
@click.option(
    "--runs",
    type=int,
    metavar="N",
    help="Make this many runs in all. The default is 100, or no limit with --for.",
)
@click.option(
    "--for", "time_limit", metavar="DURATION", help="Go on for this long, such as 30m or 8h."
)
@pool_options
@scenario_options
def soak(terminal: Terminal, names: tuple[str, ...], output: Path | None, **options: Any) -> Answer:
    """Record and replay over and over, to catch a difference.

    A SCENARIO is an executable, a script, a C or C++ file, a TOML file, or the name of a bundled
    example. A folder stands for the TOML files in it.

    A run is one recording, replayed with the CPUs taking turns and then, if it can be, in parallel.
    With -o, the same command goes on from where it was interrupted.
    """
    from ringprint.api.answers import error_json
    from ringprint.scenario import find_scenarios
    from ringprint.soak import soak_scenarios

    own = {key: options.pop(key) for key in ("runs", "time_limit", *POOL_KEYS)}
    scenarios = [configured(path, options) for name in names for path in find_scenarios(name)]
    try:
        result = soak_scenarios(scenarios, output, progress=terminal.progress, **own)
    except KeyboardInterrupt as interrupt:
        notes = getattr(interrupt, "__notes__", [])
        raise NoAnswer(" ".join(["Interrupted.", *notes]).strip()) from interrupt
    if not terminal.as_json:
        from ringprint.cli.views.soak import soak_view

        terminal.show(*soak_view(result))
    if not result.unanswered:
        return Answer(_soak_json(result), int(not result.passed))
    error = NoAnswer(f"{result.unanswered:,} of {result.runs:,} runs had no answer.")
    terminal.error(error)
    return Answer({**_soak_json(result), **error_json(error)}, error.exit_code)


def _soak_json(result: "Soak") -> dict[str, Any]:
    totals = ("runs", "matched", "diverged", "unanswered", "resumed", "seconds", "notes")
    return {
        **{key: getattr(result, key) for key in totals},
        "folder": result.folder and str(result.folder),
        "scenarios": [
            {**tally.model_dump(exclude={"digest"}), "runs": tally.runs}
            for tally in result.scenarios
        ],
        "hosts": [host.model_dump() for host in result.hosts],
        "replayed_on": result.replayed_on.model_dump(),
        "kept": map(_kept_json, result.kept),
    }


def _kept_json(kept: "KeptRun") -> dict[str, Any]:
    return {
        **kept.run.model_dump(mode="json", exclude={"version"}),
        "recording": kept.recording and str(kept.recording),
        "replay": kept.replay and str(kept.replay),
    }
