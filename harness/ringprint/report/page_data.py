"""What the page's script is given. Every string from a recording is made printable here."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import filterfalse, islice
from typing import Any

import numpy as np
from blake3 import blake3

from ringprint.base.text import printable, shell_line
from ringprint.compare import Comparison
from ringprint.compare.excerpt import outcome_lines, source_line
from ringprint.compare.narrowing import Change, Narrowing
from ringprint.recording import Event, Recording, SyscallEntry
from ringprint.recording.checkpoints import Checkpoint
from ringprint.recording.events import entry_fields, syscall_name
from ringprint.recording.fingerprint import Fingerprint
from ringprint.recording.layout import DENSE, KINDS, LINUX_CALLS, Lane, Reason, Sync, Syscall
from ringprint.recording.slices import call_name
from ringprint.recording.summary import OUTPUT_BYTES
from ringprint.report.picture import Picture, Side, Subject, last_time, short

Json = dict[str, Any]
_LINES_AROUND = 5
_IO_BYTES = 64
_MOST_PAGES = 8
_DIGITS = 16  # of a page's digest
_MOST_BEYOND = 160

BINS = 240
_NUMBERS = 2 * LINUX_CALLS  # more than any call, operation or reason has
_NAMED_BY = (
    (Lane.SYSCALL, "number", syscall_name),
    (Lane.LOCK, "operation", Sync.label_of),
    (Lane.CONTEXT, "reason", Reason.label_of),
)


def page_data(picture: Picture) -> Json:
    subject = picture.subject
    end = max(map(last_time, subject.recordings))
    paths = (recording.path.name for recording in subject.recordings)
    return {
        "remarks": [short(line) for line in subject.remarks],
        "comparison": subject.comparison and _comparison(subject.comparison),
        "coverage": picture.coverage,
        "command": shell_line(["ringprint", "report", *paths]),
        "chosen": [(event.cpu, event.id) for event in subject.chosen],
        "windows": picture.windows,
        "binWidth": bin_width(end),
        "sides": [
            _run(side, end) | _detail(side) | {"beyond": _beyond(side, subject)}
            for side in picture.sides
        ],
    }


def _comparison(comparison: Comparison) -> Json:
    first = comparison.first_divergence
    return {
        "verdict": comparison.verdict,
        "coverage": str(comparison.coverage),
        "differs": comparison.differs,
        "trees": [_tree(comparison.recorded), _tree(comparison.replayed)],
        "changes": [
            (change.key, short(change.recorded), short(change.replayed))
            for change in comparison.context_changes
        ],
        "first": first
        and {
            "cpu": first.cpu,
            "id": first.id,
            "field": first.field,
            "narrowing": _narrowing(first.narrowing)
            if first.narrowing and first.is_checkpoint
            else None,
            "values": [each and short(each) for each in (first.recorded, first.replayed)],
        },
    }


def _narrowing(narrowing: Narrowing) -> Json:
    def words(checkpoint: Checkpoint) -> str:
        where = " ".join(filter(None, (checkpoint.pc, checkpoint.symbol)))
        after = f"after {checkpoint.instructions:,} instructions"
        return short(f"checkpoint {checkpoint.id}, {after}, at {where}")

    last, changes = narrowing.last_matching, narrowing.changes
    pages = [
        Change(f"page {page.what}", page.recorded[:_DIGITS], page.replayed[:_DIGITS])
        for page in changes.memory[:_MOST_PAGES]
    ]
    listed = [*changes.registers, *pages, *filter(None, [changes.io])]
    return {
        "facts": [
            ("last match", words(last) if last else "none"),
            (
                "not reached" if narrowing.is_missing else "differs",
                words(narrowing.first_differing),
            ),
            ("pages that differ", f"{changes.pages:,}"),
        ],
        "changes": [(each.label, (short(each.recorded), short(each.replayed))) for each in listed],
    }


def _tree(tree: Fingerprint) -> Json:
    inner = {"fingerprint": tree.root, "state": tree.state, "machine": tree.machine}
    return inner | tree.components


def _run(side: Side, end: int) -> Json:
    recording = side.recording
    context, summary = recording.context, recording.summary
    return {
        "label": side.label,
        "name": short(context.name),
        "path": short(recording.path.name),
        "cpus": context.cpus,
        "hash": context.hash,
        "settings": _settings(recording),
        "planted": _planted(recording),
        "tree": _tree(recording.tree),
        "total": summary.events,
        "isImage": context.contents.has_checkpoints and not context.command,
        "hasEvents": context.contents.has_events,
        "hasSlices": context.contents.has_slices,
        "lockEvents": summary.lock_events,
        "handoffs": summary.handoffs,
        "outcome": _outcome(recording),
        "output": _output(summary.output),
        "stderr": _output(summary.stderr),
        "density": density(recording, end),
        "tally": tally(recording),
    }


def _planted(recording: Recording) -> str | None:
    fault = recording.manifest.fault
    if fault is None:
        return None
    if recording.context.contents.has_checkpoints:
        return f"{fault.kind} after checkpoint {fault.event}"
    return f"{fault.kind} at event {fault.cpu}:{fault.event}"


def _settings(recording: Recording) -> list[str]:
    context = recording.context
    scheduler = f"seed {context.seed}" if context.scheduler == "seeded" else "parallel"
    how = [f"{context.order} order", scheduler]
    if context.image:
        how = ["embedded image" if context.contents.has_events else "unmodified image"]
    if context.slice:
        subject = "Linux command" if context.command else "unmodified image"
        how = [subject, f"seed {context.seed}", f"slices of {context.slice:,}"]
    return [*how, context.hash, f"QEMU {short(context.qemu)}"]


def _outcome(recording: Recording) -> Json:
    outcome = recording.summary.outcome
    source = source_line(recording, outcome.file, outcome.line)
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


def _detail(side: Side) -> Json:
    """An event's fields are a list of values, and the number of a list of their names."""
    shapes: dict[tuple[str, ...], int] = {}
    lines: dict[str, set[int]] = defaultdict(set)
    rows = []
    for event, fields in _with_fields(side):
        file, line = side.recording.symbols.place(event.pc)
        if file and line:
            lines[file].add(line)
        rows.append(
            {
                "cpu": event.cpu,
                "id": event.id,
                **_brief(side, event),
                "vector": event.vector,
                "thread": event.thread,
                "kind": event.kind,
                "name": event.name,
                "causes": side.causes[event.cpu, event.id],
                "shape": shapes.setdefault(tuple(fields), len(shapes)),
                "values": list(fields.values()),
            }
        )
    sources = side.recording.sources
    return {
        "events": rows,
        "shapes": list(shapes),
        "stints": [(each.cpu, each.thread, each.start, each.stop) for each in side.stints],
        "holds": [(h.thread, short(h.lock), h.start, h.stop, h.level) for h in side.holds],
        "sources": [
            (short(file), _excerpts(sources[file], numbers))
            for file, numbers in lines.items()
            if file in sources
        ],
    }


def _beyond(side: Side, subject: Subject) -> list[tuple[str, Json]]:
    """A line about some summarised events: those that a shown one has as the latest of a CPU."""
    marked = [subject.divergence, *((event.cpu, event.id) for event in subject.chosen)]
    shown = [*(side.events[key] for key in marked if key in side.events), *side.events.values()]
    latest = dict.fromkeys(
        (cpu, count - 1) for event in shown for cpu, count in enumerate(event.vector) if count
    )
    lines = []
    for cpu, id in sorted(islice((key for key in latest if key not in side.events), _MOST_BEYOND)):
        for event in side.recording.events_of(cpu, id, id + 1):
            lines.append((f"{cpu}:{id}", _brief(side, event)))
    return lines


def _brief(side: Side, event: Event) -> Json:
    file, line = side.recording.symbols.place(event.pc)
    text = side.describe(event)
    return {"time": event.lamport, "text": text, "file": file and short(file), "line": line}


def _with_fields(side: Side) -> Iterator[tuple[Event, dict[str, str]]]:
    """Fields are named as a first divergence names them, and cover all of an event's entries."""
    contents = side.recording.context.contents
    lanes = [
        *filterfalse(contents.is_of_checkpoints, (*KINDS, Lane.EVENT, Lane.MEMORY, Lane.REGISTERS))
    ]
    for cpu, numbers in side.ranges:
        fields: dict[int, dict[str, str]] = defaultdict(dict)
        for lane in lanes:
            rows = side.recording.streams[cpu][lane].of_events(numbers.start, numbers.stop)
            if lane == Lane.SYSCALL and not contents.has_slices:
                rows = rows[rows["number"] != Syscall.TEXT]
            owners = numbers if lane in DENSE else rows["event"].tolist()
            for number, row in zip(owners, rows, strict=False):
                fields[number] |= _named(lane, row)
        for number in numbers:
            event = side.events[cpu, number]
            yield event, fields[number] | _texts(event)


def _named(lane: Lane, row: Any) -> dict[str, str]:
    if lane == Lane.MEMORY:
        name = f"digest[{row['word'] - 1}]" if row["word"] else "checksum"
        return {f"memory.{name}": f"{row['value']:#x}"}
    if lane == Lane.EVENT:  # the page has the clocks already
        return {"event.id": str(row["id"])}
    fields = entry_fields(lane, row)
    fields.pop(f"{lane.label}.event", None)
    return fields


def _texts(event: Event) -> dict[str, str]:
    fields = {}
    if isinstance(event.entry, SyscallEntry) and event.entry.text:
        fields["syscall.text"] = _bytes(event.entry.text)
    if event.io:
        fields["io.channel"] = short(" ".join(dict.fromkeys(str(each) for each, _ in event.io)))
        fields["io.data"] = _bytes(b"".join(data for _, data in event.io))
    return fields


def _bytes(data: bytes) -> str:
    """The hash stands for what is cut off, so that a difference there still shows."""
    text = repr(data[:_IO_BYTES])[1:]
    if len(data) <= _IO_BYTES:
        return text
    return f"{text}… ({len(data):,} bytes, BLAKE3 {blake3(data).hexdigest(8)})"


def _excerpts(source: bytes, numbers: set[int]) -> dict[int, str]:
    lines = source.splitlines()
    near = {at for each in numbers for at in range(each - _LINES_AROUND, each + _LINES_AROUND + 1)}
    return {at: short(lines[at - 1].expandtabs(4)) for at in sorted(near) if 0 < at <= len(lines)}


def bin_width(last_time: int) -> int:
    return last_time // BINS + 1


def density(recording: Recording, last_time: int) -> list[list[int]]:
    """For each CPU, how many events it has in each equal stretch of Lamport time, from 0."""
    width = bin_width(last_time)
    bins = last_time // width + 1
    counts = np.zeros((len(recording.streams), bins), np.int64)
    for cpu, lanes in enumerate(recording.streams):
        for frame in lanes[Lane.EVENT].frames():
            counts[cpu] += np.bincount(np.minimum(frame["lamport"] // width, bins - 1), None, bins)
    return [row.tolist() for row in counts]


def tally(recording: Recording) -> list[tuple[str, str, int]]:
    """The kind and name of each sort of event, with how many there are, the commonest first."""
    tally_of = _tally_of_slices if recording.context.contents.has_slices else _tally_of_events
    return sorted(tally_of(recording), key=lambda row: -row[2])


def _tally_of_slices(recording: Recording) -> list[tuple[str, str, int]]:
    calls: Counter[int] = Counter()
    for lanes in recording.streams:
        for frame in lanes[Lane.SYSCALL].frames():
            calls.update(frame["call"].tolist())
    slices = sum(lanes[Lane.CONTEXT].entries for lanes in recording.streams)
    rows = [("syscall", call_name(number), n) for number, n in calls.most_common(_NUMBERS)]
    return [("context", "slice", slices), *rows]


def _tally_of_events(recording: Recording) -> list[tuple[str, str, int]]:
    rows = []
    for lane, column, name_of in _NAMED_BY:
        counts = np.zeros(_NUMBERS, np.int64)
        for lanes in recording.streams:
            for frame in lanes[lane].frames():
                counts += np.bincount(np.minimum(frame[column], _NUMBERS - 1), None, _NUMBERS)
        if lane == Lane.SYSCALL:
            counts[Syscall.TEXT] = 0  # these continue an event
        rows += [
            (lane.label, name_of(number), int(counts[number]))
            for number in np.flatnonzero(counts).tolist()
        ]
    return rows
