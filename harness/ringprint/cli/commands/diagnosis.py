"""The commands that look for a bug: explore, races and debug."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import ringprint
from ringprint.base.errors import NoAnswer
from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.options import (
    POOL_KEYS,
    choice,
    complete_scenario,
    configured,
    force_option,
    pool_options,
    scenario_options,
)
from ringprint.cli.terminal import Terminal

_STDERR = 2


@command(
    "ringprint explore queue.c",
    "ringprint explore queue.c --for 5m --jobs 4",
    "ringprint explore queue.c --strategy exhaustive --preemptions 2",
    "ringprint explore queue.c -o found --schedules 100000 --jobs 4 --keep-going -- 1000",
    "ringprint explore queue.c --schedules 100000000 --cluster tcp://head:8786",
    program_args=True,
)
@click.argument("scenario", shell_complete=complete_scenario)
@click.option("--output", "-o", type=PATH, metavar="DIR", help="Keep failing recordings here.")
@force_option
@click.option(
    "--schedules",
    type=int,
    metavar="N",
    help="Try at most this many schedules. The default is 2000, or no limit with --for.",
)
@click.option(
    "--for", "time_limit", metavar="DURATION", help="Search for this long, such as 90s or 8h."
)
@choice(
    "--strategy",
    "mix|random|pct|pos|surw|reads-from|pause|values|exhaustive",
    "Pick schedules in this way. The default, mix, suits most programs, and exhaustive "
    "tries every one.",
)
@click.option(
    "--preemptions",
    type=int,
    metavar="N",
    help="Limit an exhaustive search to the schedules that interrupt "
    "a running thread this often at most.",
)
@click.option(
    "--check",
    metavar="LIST",
    multiple=True,
    help="Also look for errors of the heap (heap), misused locks (sync), data races (races), "
    "code that breaks if a wait ends early (spurious), all or none. The default is "
    "heap,sync.",
)
@choice(
    "--memory-model",
    "sc|tso|c11",
    "Choose whether a load may read an older value: never (sc, the default), as on x86 "
    "(tso), or as C11 allows (c11).",
)
@click.option(
    "--from",
    "start",
    metavar="MARKER",
    help="Begin an image's search where it reaches a function (symbol:NAME) or prints a text "
    "(serial:TEXT).",
)
@click.option(
    "--keep-going", "-k", is_flag=True, help="Go on after a failure, and report each cause once."
)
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
    """Search for an order of the threads in which a program fails.

    Each such order is a schedule. One that fails is simplified, explained and saved as a recording.

    A run fails if it crashes, deadlocks or never ends, if its exit status or output is not the
    expected one, or if a check finds an error. Without -o, recordings go to a temporary folder.
    """
    own = {key: options.pop(key) for key in ("schedules", "strategy", "memory_model", *POOL_KEYS)}
    own |= {key: options.pop(key) for key in ("time_limit", "preemptions", "start")}
    own["check"] = options.pop("check") or None
    own |= {key: options[key] for key in ("scheduler", "order")}
    try:
        result = ringprint.explore(
            configured(scenario, options),
            output,
            keep_going=keep_going,
            force=force,
            progress=terminal.progress,
            **{key: value for key, value in own.items() if value is not None},
        )
    except ringprint.SearchInterrupted as interrupt:
        result = interrupt.exploration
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
            "blocks": [asdict(block) for block in failure.blocks],
            "passing": failure.passing and asdict(failure.passing),
        }
        for failure in result.failures
    ]
    data = {**vars(result), "seed": str(result.seed), "failures": failures}
    if failures or result.stopped != "interrupt":
        return Answer(data, int(bool(failures)))
    from ringprint.api.answers import error_json

    error = NoAnswer("Interrupted before the search was over.")
    terminal.error(error)
    return Answer(data | error_json(error), error.exit_code)


@command("ringprint races bank.rec")
@click.argument("path", metavar="REC", type=PATH)
def races(terminal: Terminal, path: Path) -> Answer:
    """Find the data races in a recorded run.

    A data race is two accesses to the same memory by different threads, one of them a write, that
    no lock or atomic operation orders. This takes a C or C++ program that ringprint built.
    """
    recording = ringprint.load_recording(path, progress=terminal.progress)
    found = ringprint.find_races(recording, progress=terminal.progress)
    if not terminal.as_json:
        from ringprint.cli.views.races import races_view

        terminal.show(*races_view(found, recording))
    return Answer(asdict(found), int(bool(found.races)))


@command(
    "ringprint debug bank.rec",
    "ringprint debug bank.rec --event 2:14",
    "ringprint debug bank.rec -- -batch -ex 'thread apply all backtrace'",
    program_args=True,
)
@click.argument("path", metavar="REC", type=PATH)
@click.option(
    "--event",
    default="end",
    metavar="CPU:ID",
    help="Stop first at this event, as `ringprint show --events` lists it. The default is the "
    "end of the run.",
)
def debug(terminal: Terminal, path: Path, event: str, args: list[str] | None) -> Answer:
    """Open a recording in gdb, to run it forwards or backwards.

    The ARGS after -- are passed to gdb.
    """
    from ringprint.api.answers import comparison_json

    def progress(message: str) -> None:
        if message:
            terminal.progress(message)
        else:
            terminal.clear_progress()

    stdout = _STDERR if terminal.as_json else None
    debugged = ringprint.debug_replay(
        path, event, gdb_args=args or (), stdout=stdout, progress=progress
    )
    replay = debugged.replay
    if replay.matches:
        terminal.show(f"match: the replay ended with the fingerprint {replay.fingerprint}")
    else:
        terminal.show(
            f"diverged: the replay ended with the fingerprint {replay.fingerprint}, so gdb may "
            "have shown another run than the recorded one. `ringprint replay` says where they part."
        )
    data = {
        "event": debugged.event and {"cpu": debugged.event.cpu, "id": debugged.event.id},
        "fingerprint": replay.fingerprint,
        **comparison_json(replay.comparison),
        "gdb_status": debugged.gdb_status,
    }
    return Answer(data, int(not replay.matches))
