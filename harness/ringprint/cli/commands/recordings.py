"""The commands that take a recording."""

from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import click

import ringprint
from ringprint.base.errors import BadInput
from ringprint.base.text import printable
from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.options import choice, force_option, transport_option
from ringprint.cli.terminal import Terminal


@command(
    "ringprint replay bank.rec",
    "ringprint replay bank.rec --perturb lock-address:index=3,delta=0x40 -o moved.rec",
    "ringprint replay audit/kit --sign bob.key -o bob.answer",
)
@click.argument("recording", metavar="REC", type=PATH)
@click.option("--output", "-o", type=PATH, metavar="REC2", help="Keep the replay as a recording.")
@force_option
@click.option(
    "--perturb",
    metavar="KIND[:KEY=VALUE,...]",
    help="Change the replay on purpose, to check that the fingerprint notices. KIND is "
    "swap-events, swap-order, lock-address, syscall-result, context-switch, memory, "
    "registers or io.",
)
@click.option("--parallel", is_flag=True, help="Run all CPUs at once, not one at a time.")
@transport_option
@click.option(
    "--sign",
    type=PATH,
    metavar="PRIVATE",
    help="Use this private key to sign that the replay matched, if it does.",
)
@click.option(
    "--image",
    metavar="SCENARIO",
    help="For --sign with a kernel that has ringprint's recorder built in, name a scenario that "
    "gives your own copy of that kernel.",
)
def replay(
    terminal: Terminal,
    recording: Path,
    output: Path | None,
    perturb: str | None,
    sign: Path | None,
    **how: Any,
) -> Answer:
    """Run a recording again, and compare the fingerprints.

    REC is the folder that `ringprint record` wrote. It may also be the kit that `ringprint
    challenge` wrote. Then --sign writes a signed answer to the file that -o names.
    """
    from ringprint.api.answers import answered_json, replayed_json
    from ringprint.recording.reader import looks_like_kit

    how.update(sign=sign, progress=terminal.progress)
    # For the folder that holds a kit, `replay_kit` says what to name instead.
    if looks_like_kit(recording) or looks_like_kit(recording / "kit"):
        from ringprint.cli.views.comparisons import answered_view

        if perturb is not None:
            raise BadInput("A kit has no events to aim a perturbation at. Leave out --perturb.")
        answered = ringprint.replay_kit(recording, output, **how)
        terminal.show(*answered_view(answered))
        return Answer(answered_json(answered), int(answered.verdict != "match"))
    replayed = ringprint.replay(recording, output, perturb=perturb, **how)
    if not terminal.as_json:
        from ringprint.cli.views.comparisons import replayed_view

        terminal.show(*replayed_view(replayed, recording))
    data = replayed_json(replayed)
    if sign is not None:
        from ringprint.cli.commands.evidence import report_replay_receipt

        data["receipt"] = report_replay_receipt(terminal, replayed.receipt)
    return Answer(data, int(replayed.verdict != "match"))


@command("ringprint diff bank.rec moved.rec")
@click.argument("first", metavar="REC", type=PATH)
@click.argument("second", metavar="REC2", type=PATH)
def diff(terminal: Terminal, first: Path, second: Path) -> Answer:
    """Find where two recordings first differ."""
    from ringprint.api.answers import comparison_json

    old, new = (ringprint.load_recording(at, progress=terminal.progress) for at in (first, second))
    comparison = ringprint.diff(old, new)
    if not terminal.as_json:
        from ringprint.cli.views.comparisons import diff_view

        terminal.show(*diff_view(old, new, comparison))
    changes = [asdict(change) for change in comparison.context_changes]
    data = {**comparison_json(comparison), "context_changes": changes}
    return Answer(data, int(comparison.verdict != "match"))


@command("ringprint show bank.rec", "ringprint show bank.rec --events --cpu 2 --limit 20")
@click.argument("path", metavar="REC", type=PATH)
@click.option(
    "--events",
    is_flag=True,
    help="List the events, such as locks and system calls, each after its causes.",
)
@click.option(
    "--checkpoints",
    is_flag=True,
    help="For an image or a Linux command, list the points at which the whole machine was hashed.",
)
@click.option("--cpu", type=click.IntRange(0), metavar="N", help="List only this CPU's events.")
@click.option(
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help="List only the first N events or checkpoints.",
)
def show(
    terminal: Terminal,
    path: Path,
    events: bool,
    checkpoints: bool,
    cpu: int | None,
    limit: int | None,
) -> Answer:
    """Say what a recording holds."""
    from ringprint.api.answers import recording_json
    from ringprint.compare.excerpt import event_line

    recording = ringprint.load_recording(path, progress=terminal.progress)
    if cpu is not None and cpu >= recording.context.cpus:
        raise BadInput(f"There is no CPU {cpu}. The last one is {recording.context.cpus - 1}.")
    contents = recording.context.contents
    if checkpoints and not contents.has_checkpoints:
        raise BadInput(f"{path} holds no checkpoints. --events lists what it holds.")
    data = recording_json(recording)
    if not terminal.as_json:
        from ringprint.cli.views.runs import recording_view

        terminal.show(*recording_view(recording))
    is_listing = events or cpu is not None or limit is not None
    if checkpoints or (is_listing and not contents.has_events):
        from ringprint.cli.views.checkpoints import checkpoint_listing
        from ringprint.recording.checkpoints import read_checkpoint

        listed = (
            read_checkpoint(recording, at) for at in range(recording.summary.checkpoints)[:limit]
        )
        if terminal.as_json:
            data["checkpoint_list" if checkpoints else "event_list"] = map(vars, listed)
        else:
            terminal.list(checkpoint_listing(listed))
    elif is_listing:
        chosen = recording.events() if cpu is None else recording.events_of(cpu)
        lines = (event_line(recording, event) for event in islice(chosen, limit))
        if terminal.as_json:
            data["event_list"] = map(vars, lines)
        else:
            from ringprint.cli.views.runs import event_listing

            terminal.list(event_listing(lines))
    return Answer(data)


@command(
    "ringprint report bank.rec -o bank.html",
    "ringprint report bank.rec bad.rec -o divergence.html",
    "ringprint report long.rec --event 2:150000 -o long.pftrace",
    "ringprint report bank.rec -o bank.dot && dot -Tsvg -O bank.dot",
)
@click.argument("first", metavar="REC", type=PATH)
@click.argument("second", metavar="[REC2]", type=PATH, required=False)
@click.option(
    "--output", "-o", type=PATH, metavar="FILE", required=True, help="Write to this new file."
)
@choice(
    "--format",
    "html|perfetto|dot",
    "Write this format. By default FILE's suffix decides, or else it is html.",
)
@click.option(
    "--event",
    "events",
    metavar="CPU:ID",
    multiple=True,
    help="Show this event in detail, and open the page at it.",
)
@click.option("--races", is_flag=True, help="Replay the run, and list its data races in the page.")
@force_option
def report(
    terminal: Terminal,
    first: Path,
    second: Path | None,
    output: Path,
    format: str | None,
    events: tuple[str, ...],
    races: bool,
    force: bool,
) -> Answer:
    """Draw a run, or two side by side.

    It writes a web page, a Perfetto trace or a Graphviz graph.

    A very long run is drawn in detail only around its start, its end, each --event, and the first
    event in which two runs differ. The exit status is 0 once the file is written, even if they do.
    """
    from ringprint.api.answers import comparison_json
    from ringprint.api.report import write_report

    written = write_report(
        first,
        second,
        output=output,
        format=format,
        events=events,
        races=races,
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
