"""What the page's script is given. Every string from a recording is made printable first."""

from dataclasses import replace

from ringprint.base.text import printable, shell_line
from ringprint.compare.excerpt import outcome_lines, source_line
from ringprint.recording import Recording
from ringprint.recording.summary import OUTPUT_BYTES
from ringprint.recording.wording import fault_text, settings_in_words
from ringprint.report.counts import bin_width, density, tally
from ringprint.report.page_comparison import comparison_data
from ringprint.report.page_events import Json, events_data
from ringprint.report.page_failure import race_data, story_data, unmet_data
from ringprint.report.picture import Picture, Side, last_time, short


def page_data(picture: Picture) -> Json:
    subject = picture.subject
    end = max(map(last_time, subject.recordings))
    paths = (recording.path.absolute() for recording in subject.recordings)
    first, comparison = subject.recordings[0], subject.comparison
    sides = [_run(side, end) | events_data(side) for side in picture.sides]
    return {
        "remarks": [short(line) for line in subject.remarks],
        "unmet": [unmet_data(each) for each in subject.unmet],
        "races": subject.races and [race_data(first, each) for each in subject.races],
        "comparison": comparison and comparison_data(subject, comparison, sides),
        "coverage": picture.coverage,
        "command": shell_line(["ringprint", "report", *paths]),
        "chosen": [(event.cpu, event.id) for event in subject.chosen],
        "windows": picture.windows,
        "binWidth": bin_width(end),
        "sides": sides,
    }


def _run(side: Side, end: int) -> Json:
    recording = side.recording
    context, summary, fault = recording.context, recording.summary, recording.manifest.fault
    return {
        "label": side.label,
        "name": short(context.name),
        "path": short(recording.path.name),
        "cpus": context.cpus,
        "counts": [recording.event_count(cpu) for cpu in range(context.cpus)],
        "hash": context.hash,
        "settings": [*settings_in_words(context), context.hash, f"QEMU {short(context.qemu)}"],
        "planted": fault and fault_text(fault, context),
        "tree": recording.tree.nodes,
        "total": summary.events,
        "isImage": context.contents.has_checkpoints and not context.command,
        "hasEvents": context.contents.has_events,
        "hasSlices": context.contents.has_slices,
        "lockEvents": summary.lock_events,
        "handoffs": summary.handoffs,
        "outcome": _outcome(recording),
        "story": story_data(recording),
        "output": _output(summary.output),
        "stderr": _output(summary.stderr),
        "console": _output(summary.console),
        "density": density(recording, end),
        "tally": tally(recording),
    }


def _outcome(recording: Recording) -> Json:
    outcome = recording.summary.outcome
    source = source_line(recording, outcome.file, outcome.line)
    awaited = {wait.address for wait in outcome.waits}  # the inspector lists the other locks
    outcome = replace(outcome, holds=tuple(h for h in outcome.holds if h.address in awaited))
    return {
        "kind": outcome.kind,
        "status": outcome.status,
        "lines": [short(line) for line in outcome_lines(outcome)],
        "place": short(f"{outcome.file}:{outcome.line}"),
        "source": short(source) if source else None,
    }


def _output(text: str) -> Json:
    shown = printable(text.replace("\r\n", "\n"), lines=True)
    return {"text": shown, "cut": len(text.encode()) >= OUTPUT_BYTES}
