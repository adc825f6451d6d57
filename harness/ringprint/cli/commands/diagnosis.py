"""The commands that look inside a replay."""

from dataclasses import asdict
from pathlib import Path

import click

import ringprint
from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.terminal import Terminal

_STDERR = 2


@command("ringprint races bank.rec")
@click.argument("path", metavar="REC", type=PATH)
def races(terminal: Terminal, path: Path) -> Answer:
    """Find the data races in a recorded run."""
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
    "--event", default="end", metavar="CPU:ID", help="Where to stop. By default, where it ends."
)
def debug(terminal: Terminal, path: Path, event: str, args: list[str] | None) -> Answer:
    """Open gdb on a replay, stopped at an event. ARGS go to gdb."""
    from ringprint.cli.answers import comparison_json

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
        "event": {"cpu": debugged.event.cpu, "id": debugged.event.id},
        "fingerprint": replay.fingerprint,
        **comparison_json(replay.comparison),
        "gdb_status": debugged.gdb_status,
    }
    return Answer(data, int(not replay.matches))
