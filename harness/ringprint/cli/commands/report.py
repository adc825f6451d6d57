"""The command that draws a recording."""

from pathlib import Path

import click

from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.options import choice, force_option
from ringprint.cli.terminal import Terminal
from ringprint.text import printable


@command(
    "ringprint report bank.rec -o bank.html",
    "ringprint report bank.rec bad.rec -o divergence.html",
    "ringprint report long.rec --event 2:150000 -o long.pftrace",
    "ringprint report bank.rec -o bank.dot && dot -Tsvg -O bank.dot",
)
@click.argument("first", metavar="REC", type=PATH)
@click.argument("second", metavar="[REC2]", type=PATH, required=False)
@click.option("--output", "-o", type=PATH, metavar="FILE", required=True, help="A new file.")
@choice("--format", "html|perfetto|dot", "By default, what FILE's suffix says, or else html.")
@click.option(
    "--event", "events", metavar="CPU:ID", multiple=True, help="Keep detail around this event."
)
@force_option
def report(
    terminal: Terminal,
    first: Path,
    second: Path | None,
    output: Path,
    format: str | None,
    events: tuple[str, ...],
    force: bool,
) -> Answer:
    """Draw a run, or two side by side: a web page, a Perfetto trace or a Graphviz graph.

    A long run is drawn in detail only around its first divergence, its end, its start and each
    --event. The exit status is 0 once the file is written, whatever the verdict.
    """
    from ringprint.cli.answers import comparison_json
    from ringprint.operations.report import write_report

    written = write_report(
        first,
        second,
        output=output,
        format=format,
        events=events,
        force=force,
        progress=terminal.progress,
    )
    shown = "all" if written.detailed == written.events else f"{written.detailed:,} of"
    detail = f", with {shown} {written.events:,} events" if written.events else ""
    terminal.show(f"wrote {printable(written.path)}{detail}")
    data = {
        "report": str(written.path),
        "format": written.format,
        "size": written.size,
        "events": written.events,
        "detailed": written.detailed,
        **(comparison_json(written.comparison) if written.comparison else {}),
    }
    return Answer(data)
