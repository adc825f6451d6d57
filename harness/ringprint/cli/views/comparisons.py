"""Two runs side by side: their hashes, the branch that differs, and the first divergence."""

from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from ringprint.cli.views import parts
from ringprint.cli.views.checkpoints import narrowing_view
from ringprint.cli.views.parts import (
    BAD,
    GOOD,
    QUIET,
    Parts,
    compared_tree_lines,
    facts,
    grid,
    indented,
    place,
    text,
)
from ringprint.cli.views.runs import heading, summary_view
from ringprint.compare import Comparison, Divergence
from ringprint.compare.excerpt import EventLine, Excerpt, excerpt
from ringprint.engines.runs import Replayed
from ringprint.recording import Recording
from ringprint.recording.fingerprint import bits_flipped
from ringprint.recording.wording import fault_text

if TYPE_CHECKING:
    from ringprint.api.blind import Answered

Sides = tuple[str, str]
_REPLAY = ("original", "replayed")
_DIFF = ("first", "second")


def replayed_view(replayed: Replayed, original: Path) -> Parts:
    execution = replayed.execution
    view = [
        heading(execution.context),
        *summary_view(execution, execution.context),
        *replay_details(replayed),
        "",
    ]
    if execution.path:
        view.append(text(f"The replay is in {execution.path}"))
    if replayed.verdict == "match":
        return [*view, _verdict(replayed.comparison, "the replay has the recording's fingerprint")]
    first = replayed.first_divergence
    listing = ["--events", *(("--cpu", str(first.cpu)) if first else ())]
    if first and first.is_checkpoint and execution.context.contents.has_events:
        listing = ["--checkpoints"]
    return [
        *view,
        _verdict(replayed.comparison, ""),
        Text("To see the recorded events:"),
        parts.pasteable("show", original, *listing),
    ]


def answered_view(answered: "Answered") -> Parts:
    execution = answered.execution
    view = [heading(execution.context), *summary_view(execution, execution.context), ""]
    if answered.verdict != "match":
        why = (
            "the replay is not the execution that the kit was made from, so there is no answer. "
            "A kit holds no events to compare: `ringprint replay` on the owner's recording names "
            "the first that differs."
        )
        return [*view, Text.assemble(("diverged", BAD), f": {why}")]
    if answered.path:
        view.append(text(f"The answer is in {answered.path}"))
    why = "the replay is the execution that the kit was made from"
    return [*view, Text.assemble(("match", GOOD), f": {why}")]


def replay_details(replayed: Replayed) -> Parts:
    fault, context = replayed.fault, replayed.execution.context
    view = facts([("planted", text(fault_text(fault, context)))] if fault else [])
    view += _comparison(replayed.comparison, replayed.excerpt, _REPLAY)
    if replayed.execution.outcome.kind == "stalled":
        why = "no CPU could follow the schedule any further"
        if context.contents.has_checkpoints:
            why = "the guest did not do what QEMU's log has next"
        view += ["", Text(f"  The replay stalled: {why}.")]
    if replayed.advice:
        view += ["", indented(text(replayed.advice, "yellow"))]
    return view


def diff_view(first: Recording, second: Recording, comparison: Comparison) -> Parts:
    from ringprint.report.reasons import changes_in_words, reasons

    view = _comparison(comparison, excerpt(first, comparison.first_divergence, second), _DIFF)
    if comparison.context_changes:
        table = grid("", *_DIFF)
        for change in changes_in_words(first, second, comparison):
            table.add_row(*map(text, change))
        view += ["", Text("  The context differs", "bold"), indented(table)]
    elif comparison.verdict != "match":
        view += ["", Text("  The context is the same: program, inputs, seed, clock and machine.")]
    for what, fix, option in reasons(first, second, comparison):
        view.append(text(f"  {what} {fix} {option}".rstrip()))
    return [*view, "", _verdict(comparison, "the two recordings are the same run")]


def _verdict(comparison: Comparison, meaning_of_match: str) -> Text:
    if comparison.verdict == "match":
        limits = f"\n{comparison.coverage}", QUIET
        return Text.assemble(("match", GOOD), f": {meaning_of_match}", limits)
    where = f"in {', '.join(comparison.differs)}" if comparison.differs else "by stalling"
    return Text.assemble(("diverged", BAD), f" {where}")


def _comparison(comparison: Comparison, excerpt: Excerpt | None, sides: Sides) -> Parts:
    old, new = comparison.recorded, comparison.replayed
    view = facts(
        [
            (sides[0], text(old.root)),
            (sides[1], text(new.root)),
            ("flipped", text(f"{bits_flipped(old.root, new.root)} of 256 bits")),
        ]
    )
    if comparison.differs:
        view += ["", *compared_tree_lines(old, new, sides)]
    first = comparison.first_divergence
    if first and excerpt and not first.is_checkpoint:
        view += ["", *_divergence(first, excerpt, sides)]
    if first and first.narrowing:
        view += ["", *narrowing_view(first.narrowing, sides, is_first=first.is_checkpoint)]
    return view


def _divergence(first: Divergence, excerpt: Excerpt, sides: Sides) -> Parts:
    thread = "" if first.thread is None else f", thread {first.thread}"
    title = Text.assemble(("  First divergence", "bold"), f" at CPU {first.cpu}, event {first.id}")
    rows = [
        ("field", text(first.field, "bold")),
        (sides[0], text("(absent)" if first.recorded is None else first.recorded, "green")),
        (sides[1], text("(absent)" if first.replayed is None else first.replayed, "red")),
    ]
    if first.file:
        where = text(place(first.file, first.line), "cyan")
        rows.append(("source", Text.assemble(where, "  ", text((excerpt.source or "")[:200]))))

    events = grid("", "event", "thread", "what", "where")
    for event in excerpt.before:
        events.add_row(Text("before"), *_cells(event), style=QUIET)
    for side, last in zip(sides, (excerpt.recorded, excerpt.replayed), strict=True):
        if last:
            events.add_row(Text(f"{side:<10}"), *_cells(last))
    return [title + thread, *facts(rows), "", indented(events)]


def _cells(event: EventLine) -> list[Text]:
    thread = "-" if event.thread is None else event.thread
    values = f"{event.cpu}:{event.id}", thread, event.description, place(event.file, event.line)
    return [text(value) for value in values]
