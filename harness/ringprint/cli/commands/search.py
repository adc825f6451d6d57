"""The command that searches schedules."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import ringprint
from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.options import (
    choice,
    complete_scenario,
    configured,
    force_option,
    scenario_options,
)
from ringprint.cli.pool_options import POOL_KEYS, pool_options
from ringprint.cli.terminal import Terminal


@command(
    "ringprint explore queue.c",
    "ringprint explore queue.c -o found --schedules 100000 --jobs 4 --keep-going -- 1000",
    "ringprint explore queue.c --schedules 100000000 --cluster tcp://head:8786",
    program_args=True,
)
@click.argument("scenario", shell_complete=complete_scenario)
@click.option("--output", "-o", type=PATH, metavar="DIR", help="Keep failing recordings here.")
@force_option
@click.option("--schedules", type=int, metavar="N", help="How many to try at most. Default: 2000.")
@choice(
    "--strategy", "mix|random|pct|pos|surw|reads-from|pause", "How to choose them. Default: mix."
)
@click.option("--keep-going", "-k", is_flag=True, help="Try them all, and group the failures.")
@pool_options
@scenario_options
def explore(
    terminal: Terminal,
    scenario: str,
    output: Path | None,
    force: bool,
    keep_going: bool,
    **options: Any,
) -> Answer:
    """Search for a schedule that fails, shrink it, and record it.

    A failure is an assert, a fault, a deadlock, the step limit, an unexpected exit status, or
    output other than [expect] gives. Without -o, recordings go to a temporary folder.
    """
    own = {key: options.pop(key) for key in ("schedules", "strategy", *POOL_KEYS)}
    own |= {key: options[key] for key in ("scheduler", "order")}
    result = ringprint.explore(
        configured(scenario, options),
        output,
        keep_going=keep_going,
        force=force,
        progress=terminal.progress,
        **{key: value for key, value in own.items() if value is not None},
    )
    if not terminal.as_json:
        from ringprint.cli.views.search import exploration_view

        terminal.show(*exploration_view(result))
    failures = [
        {
            "schedule": failure.schedule,
            "count": failure.count,
            "outcome": asdict(failure.outcome),
            "recording": str(failure.recording),
            "fingerprint": failure.recorded.fingerprint,
            "unmet": [asdict(check) for check in failure.unmet],
            "preemptions": failure.preemptions,
            "preemptions_before": failure.preemptions_before,
            "story": [asdict(line) for line in failure.story],
        }
        for failure in result.failures
    ]
    data = {**vars(result), "seed": str(result.seed), "failures": failures}
    return Answer(data, int(bool(failures)))
