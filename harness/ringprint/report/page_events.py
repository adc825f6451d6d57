"""A run's events as columns, so that hundreds of thousands fit in a page. model.js reads them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import filterfalse
from typing import Any

import numpy as np
from blake3 import blake3

from ringprint.recording import Event, Recording, SyscallEntry
from ringprint.recording.events import entry_fields
from ringprint.recording.layout import DENSE, KINDS, Entries, Lane, Syscall
from ringprint.recording.slices import LinuxCall, Slice
from ringprint.report import lanes
from ringprint.report.picture import Side, short

Json = dict[str, Any]
_LINES_AROUND = 3
_IO_BYTES = 64
_MEMORY_WORDS = 5  # the checksum, and the four of the last event's digest
_KNOWN = ("event", "kind", "cpu", "lamport", "vector", "word")  # to the page, from other columns


class _Descriptions:
    """What is said of an event, kept once for all those of which it is true."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._place = cache(side.recording.symbols.place)
        self._by_entry: dict[object, int] = {}
        self.numbers: dict[tuple[Any, ...], int] = {}
        self.lines: dict[str, set[int]] = defaultdict(set)

    def number(self, event: Event) -> int:
        entry = event.entry
        if isinstance(entry, Slice | LinuxCall):
            entry = entry._replace(instructions=0)
        key = type(entry), entry, event.pc
        if (number := self._by_entry.get(key)) is None:
            number = self.numbers.setdefault(self._described(event), len(self.numbers))
            self._by_entry[key] = number
        return number

    def _described(self, event: Event) -> tuple[Any, ...]:
        file, line = self._place(event.pc)
        if file and line:
            self.lines[file].add(line)
        is_launchers = isinstance(event.entry, LinuxCall) and event.entry.is_launchers
        what = self._side.describe(event), event.kind, event.name, event.thread
        return *what, file and short(file), line, is_launchers


def events_data(side: Side) -> Json:
    recording, descriptions = side.recording, _Descriptions(side)
    by_cpu = [
        _lane(recording, cpu, [r for each, r in side.ranges() if each == cpu], descriptions)
        for cpu in range(recording.context.cpus)
    ]
    for step in recording.story.lines if recording.story else ():
        if step.file and step.line:
            descriptions.lines[step.file].add(step.line)
    stints, holds, sources = side.stints, side.holds, recording.sources
    names = {name: at for at, name in enumerate(dict.fromkeys(each.lock for each in holds))}
    return {
        "lanes": by_cpu,
        "descriptions": list(descriptions.numbers),
        "stints": {
            "cpu": _steps([each.cpu for each in stints]),
            "thread": _steps([-1 if each.thread is None else each.thread for each in stints]),
            "start": _steps([each.start for each in stints]),
            "stop": _steps([each.stop for each in stints]),
        },
        "locks": list(map(short, names)),
        "holds": {
            "cpu": _steps([each.cpu for each in holds]),
            "thread": _steps([each.thread for each in holds]),
            "start": _steps([each.start for each in holds]),
            "stop": _steps([each.stop for each in holds]),
            "lock": _steps([names[each.lock] for each in holds]),
            "id": _steps([-1 if each.event is None else each.event for each in holds]),
            "isReleased": _steps([each.is_released for each in holds]),
            "level": _steps(list(lanes.levels(holds, lambda hold: hold.cpu))),
        },
        "sources": [
            (short(file), _excerpts(sources[file], numbers))
            for file, numbers in descriptions.lines.items()
            if file in sources
        ],
    }


def _lane(
    recording: Recording, cpu: int, ranges: Sequence[range], descriptions: _Descriptions
) -> Json:
    ranges, cpus = ranges or [range(0)], recording.context.cpus
    heads = np.concatenate([lanes.event_rows(recording, cpu, each) for each in ranges])
    causes = np.concatenate([lanes.causes(recording, cpu, each) for each in ranges])
    described, texts = [], {}
    for numbers in ranges:
        for event in recording.events_of(cpu, numbers.start, numbers.stop):
            described.append(descriptions.number(event))
            if fields := _texts(event):
                texts[event.id] = fields
    ids = np.concatenate([np.arange(each.start, each.stop) for each in ranges])
    return {
        "ids": _steps(ids),
        "times": _steps(heads["lamport"]),
        "vectors": [_steps(heads["vector"][:, each]) for each in range(cpus)],
        "causes": _steps(causes @ (1 << np.arange(cpus))),
        "described": _steps(described),
        "tables": list(_tables(recording, cpu, ranges, ids)),
        "texts": texts,
    }


def _tables(
    recording: Recording, cpu: int, ranges: Sequence[range], ids: Entries
) -> Iterator[Json]:
    """Fields are named as a first divergence names them, and cover all of an event's entries."""
    contents = recording.context.contents
    wanted = (*KINDS, Lane.EVENT, Lane.MEMORY, Lane.REGISTERS)
    for lane in filterfalse(contents.is_of_checkpoints, wanted):
        stream = recording.streams[cpu][lane]
        rows = np.concatenate([stream.of_events(each.start, each.stop) for each in ranges])
        if lane == Lane.SYSCALL and not contents.has_slices:
            rows = rows[rows["number"] != Syscall.TEXT]
        if lane == Lane.MEMORY:
            yield from _memory_tables(rows)
        elif len(rows):
            names = (name for name in stream.type.names or () if name not in _KNOWN)
            owners = ids[: len(rows)] if lane in DENSE else rows["event"]
            yield {"ids": _steps(owners), "columns": [_column(lane, rows[[n]]) for n in names]}


def _memory_tables(rows: Entries) -> Iterator[Json]:
    for word in range(_MEMORY_WORDS):
        if len(own := rows[rows["word"] == word]):
            name = f"memory.digest[{word - 1}]" if word else "memory.checksum"
            column = _column(Lane.MEMORY, own[["value"]]) | {"names": [name]}
            yield {"ids": _steps(own["event"]), "columns": [column]}


def _column(lane: Lane, rows: Entries) -> Json:
    """One field of some entries: its distinct values, a text for each name, and which each has."""
    (name,) = rows.dtype.names or ()
    cells = np.ascontiguousarray(rows[name]).reshape(len(rows), -1)
    if lane == Lane.EVENT:  # a number that needs no words
        return {"names": ["event.id"], "numbers": _steps(cells[:, 0])}
    keys = cells.view(f"V{cells.itemsize * cells.shape[1]}") if cells.shape[1] > 1 else cells
    _, firsts, which = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    order = np.argsort(firsts)  # as they first appear, so that the steps between them are small
    fields = [entry_fields(lane, row) for row in rows[firsts[order]]]
    values = [text for each in fields for text in each.values()]
    return {"names": list(fields[0]), "values": values, "numbers": _steps(order.argsort()[which])}


def _steps(numbers: Iterable[int]) -> list[int]:
    """Each less the one before it, which compresses well."""
    return list(np.diff(np.asarray(numbers, np.int64), prepend=0).tolist())


def bytes_of(event: Event) -> bytes:
    return b"".join(data for _, data in event.io)


def _texts(event: Event) -> dict[str, str]:
    fields = {}
    if isinstance(event.entry, SyscallEntry) and event.entry.text:
        fields["syscall.text"] = _bytes(event.entry.text)
    if event.io:
        fields["io.channel"] = short(" ".join(dict.fromkeys(str(each) for each, _ in event.io)))
        fields["io.data"] = _bytes(bytes_of(event))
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
