"""One run: its context, its ending, its output and its events."""

import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from rich.text import Text

from ringprint.base.text import printable, shell_line
from ringprint.cli.views.parts import (
    BAD,
    QUIET,
    Parts,
    count,
    facts,
    pasteable,
    place,
    text,
    tree_lines,
    warnings_view,
)
from ringprint.compare.excerpt import EventLine, outcome_lines
from ringprint.engines.runs import Execution
from ringprint.recording import Outcome, Recording, Summary
from ringprint.recording.context import Context
from ringprint.recording.summary import OUTPUT_BYTES
from ringprint.recording.wording import fault_text, settings_in_words
from ringprint.scenario.values import format_size

_OUTPUT_LINES = 20


def recorded_view(execution: Execution) -> Parts:
    return [
        *execution_view(execution),
        "",
        Text("Recorded. To replay it:"),
        pasteable("replay", execution.path),
    ]


def execution_view(execution: Execution) -> Parts:
    return [
        heading(execution.context),
        *summary_view(execution, execution.context),
        *facts([("fingerprint", text(execution.fingerprint, "bold"))]),
        *notes_view([execution.note]),
        *warnings_view(execution.warnings),
    ]


def notes_view(notes: Iterable[str | None]) -> Parts:
    return [Text.assemble(("note: ", "yellow"), text(note)) for note in notes if note]


def recording_view(recording: Recording) -> Parts:
    context, manifest = recording.context, recording.manifest
    size = sum(file.size for file in manifest.files.values())
    inputs = [
        file.name or "stdin" for file in (context.stdin, *context.files) if file.size or file.name
    ]
    start = datetime.fromtimestamp(context.epoch_ns // 10**9, UTC)
    fault = manifest.fault
    image = None if context.command else context.image
    clock = f"{start:%Y-%m-%d %H:%M:%S} UTC, {context.entropy} entropy, seed {context.seed}"
    rings = "" if context.contents.has_checkpoints else f", rings of {format_size(context.ring)}"
    rows = {
        "command": context.command and shell_line(context.command),
        "image": image and f"{', '.join(image.parts)}; on {image.machine}",
        "append": image and image.append,
        "until": image and image.until,
        "sources": shell_line(manifest.sources),
        "cflags": shell_line(context.cflags),
        "arguments": shell_line(context.args),
        "inputs": shell_line(inputs),
        "machine": f"{format_size(context.memory)} of memory{rings}",
        "clock": None if image else clock,
        "made with": ", ".join(
            filter(None, (f"QEMU {context.qemu_build or context.qemu}", context.toolchain))
        ),
        "run-time": context.runtime and str(context.runtime),
        "firmware": ", ".join(context.firmware),
        "size": count(size, "byte"),
        "replay of": manifest.replay_of,
        "perturbed": fault and fault_text(fault, context),
    }
    return [
        heading(context),
        *facts((label, text(value)) for label, value in rows.items() if value),
        *summary_view(recording.summary, context, output_lines=None),
        "",
        *tree_lines(recording.tree),
    ]


def heading(context: Context) -> Text:
    settings = [count(context.cpus, "CPU"), *settings_in_words(context)]
    if not context.contents.has_checkpoints:
        settings.append(context.transport)
    settings.append(f"{context.hash}{' in guest and harness' if context.guest_hash else ''}")
    return Text.assemble(text(context.name, "bold"), (f"  {', '.join(settings)}", QUIET))


def summary_view(
    run: Summary | Execution, context: Context, output_lines: int | None = _OUTPUT_LINES
) -> Parts:
    counts = []
    if context.contents.has_slices:
        counts.append(("events", text(f"{run.events:,} slices and system calls")))
    elif context.contents.has_events:
        locks, handoffs = count(run.lock_events, "lock event"), count(run.handoffs, "hand-off")
        counts.append(("events", text(f"{run.events:,}, with {locks} and {handoffs} between CPUs")))
    if context.contents.has_checkpoints:
        counts.append(("checkpoints", text(f"{run.checkpoints:,}")))
    return [
        *facts(_labelled("output", _standard_output(run, context, output_lines))),
        *facts(_labelled("stderr", _output(run.stderr, output_lines))),
        *facts(_labelled("console", _output(run.console, output_lines))),
        *_outcome(run.outcome),
        *facts(counts),
    ]


def _outcome(outcome: Outcome) -> Parts:
    first, *waits = outcome_lines(outcome)
    ending = text(first, "" if outcome.kind == "exit" else BAD)
    return [*facts([("outcome", ending)]), *(text(f"    {wait}") for wait in waits)]


def event_listing(events: Iterable[EventLine]) -> Iterator[str]:
    """Plain lines, since there may be millions."""
    yield f"\n{'time':>8} {'event':>10} {'thread':>6}  {'kind':<8} {'what':<40} where"
    for event in events:
        thread = "-" if event.thread is None else event.thread
        yield printable(
            f"{event.lamport:>8} {f'{event.cpu}:{event.id}':>10} {thread:>6}  {event.kind:<8} "
            f"{event.description:<40} {place(event.file, event.line)}"
        ).rstrip()


def _standard_output(run: Summary | Execution, context: Context, most: int | None) -> list[Text]:
    if run.output_end:  # which is where a long log says what went wrong
        half = most // 2 if most else sys.maxsize
        gap = text("… `ringprint show` prints the first 64 KiB and the last 8 KiB", QUIET)
        return [*_lines(run.output)[:half], gap, *_lines(run.output_end)[-half:]]
    is_image = context.contents.has_checkpoints and not context.command
    if is_image and not run.output and run.outcome.kind != "exit":
        return [text("none on the first serial port. Linux needs console=ttyS0 in append.", QUIET)]
    return _output(run.output, most)


def _lines(output: str) -> list[Text]:
    lines = output.replace("\r\n", "\n").removesuffix("\n").split("\n") if output else []
    return [Text(printable(line, lines=True)) for line in lines]


def _output(output: str, most: int | None) -> list[Text]:
    shown = _lines(output)
    if most and len(shown) > most + 1:
        gap = text(f"… {len(shown) - most} more lines, which `ringprint show` prints", QUIET)
        shown[most // 2 : -most // 2] = [gap]
    if len(output.encode()) >= OUTPUT_BYTES:
        shown.append(text("… only the first 64 KiB are shown", QUIET))
    return shown


def _labelled(label: str, lines: list[Text]) -> list[tuple[str, Text]]:
    return [("" if number else label, line) for number, line in enumerate(lines)]
