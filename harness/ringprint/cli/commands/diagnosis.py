"""The commands that look inside a replay."""

from dataclasses import asdict
from pathlib import Path

import click

import ringprint
from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.terminal import Terminal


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
