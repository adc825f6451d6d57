"""A Perfetto trace of track events. One step of Lamport time is shown as a microsecond.

The field numbers are those of Perfetto's perfetto_trace.proto. So few are needed that writing them
here spares every user a dependency on protobuf.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from itertools import count

from ringprint.report.lanes import Key, levels
from ringprint.report.picture import Picture, Side, short

_STEP_NS = 1000
_EVENT_NS = 800
_PACKET = 1  # of Trace
_TIMESTAMP, _SEQUENCE, _TRACK_EVENT, _TRACK_DESCRIPTOR = 8, 10, 11, 60  # of TracePacket
_UUID, _TRACK_NAME, _PARENT, _CHILD_ORDERING, _RANK = 1, 2, 5, 11, 12  # of TrackDescriptor
_ANNOTATION, _TYPE, _TRACK, _CATEGORY, _NAME = 4, 9, 11, 22, 23  # of TrackEvent
_FLOW_OUT, _FLOW_IN = 47, 48  # of TrackEvent
_ANNOTATION_NAME, _UINT_VALUE, _STRING_VALUE = 10, 3, 6  # of DebugAnnotation
_BEGIN, _END, _INSTANT = 1, 2, 3
_EXPLICIT_ORDER = 3


class _Trace:
    def __init__(self) -> None:
        self.data = bytearray()
        self.ids = count(1)

    def track(self, name: str, parent: int | None = None) -> int:
        """Tracks are listed in the order in which they are made."""
        uuid = next(self.ids)
        fields = _field(_UUID, uuid) + _field(_TRACK_NAME, name) + _field(_RANK, uuid)
        fields += _field(_PARENT, parent) if parent else _field(_CHILD_ORDERING, _EXPLICIT_ORDER)
        self._packet(_field(_TRACK_DESCRIPTOR, fields))
        return uuid

    def slice(self, track: int, name: str, start_ns: int, stop_ns: int, more: bytes = b"") -> None:
        self._event(track, _BEGIN, start_ns, _field(_NAME, name) + more)
        self._event(track, _END, stop_ns, b"")

    def instant(self, track: int, name: str, time_ns: int, more: bytes = b"") -> None:
        self._event(track, _INSTANT, time_ns, _field(_NAME, name) + more)

    def _event(self, track: int, type_: int, time_ns: int, more: bytes) -> None:
        event = _field(_TYPE, type_) + _field(_TRACK, track) + more
        self._packet(_field(_TIMESTAMP, time_ns) + _field(_TRACK_EVENT, event))

    def _packet(self, fields: bytes) -> None:
        self.data += _field(_PACKET, fields + _field(_SEQUENCE, 1))


def render(picture: Picture) -> bytes:
    trace = _Trace()
    notes = trace.track(picture.subject.title)
    trace.instant(notes, picture.coverage, 0)
    for earlier, later in zip(picture.windows, picture.windows[1:], strict=False):
        trace.slice(notes, "not shown", earlier.stop * _STEP_NS, later.start * _STEP_NS)
    comparison = picture.subject.comparison
    first = comparison.first_divergence if comparison else None
    if first and (event := first.recorded_event or first.replayed_event):
        values = _annotations(recorded=short(first.recorded), replayed=short(first.replayed))
        name = f"first divergence: {first.field} of {first.cpu}:{first.id}"
        trace.instant(notes, name, event.lamport * _STEP_NS, values)
    for side in picture.sides:
        _side(trace, side)
    return bytes(trace.data)


def _side(trace: _Trace, side: Side) -> None:
    group = trace.track(f"{side.label}: {short(side.recording.context.name)}")
    cpus = [
        (trace.track(f"CPU {cpu}", group), trace.track(f"CPU {cpu} events", group))
        for cpu in range(side.recording.context.cpus)
    ]
    for stint in side.stints:
        times = stint.start * _STEP_NS, stint.stop * _STEP_NS
        name = "running" if stint.thread is None else f"thread {stint.thread}"
        trace.slice(cpus[stint.cpu][0], name, *times)

    # Slices of one track have to nest, and holds need not, so each level has its own.
    stacked = levels(side.holds, lambda hold: hold.thread)
    rows = [(hold.thread, level) for hold, level in zip(side.holds, stacked, strict=True)]
    tracks = {row: trace.track(f"thread {row[0]} holds", group) for row in sorted(set(rows))}
    for hold, row in zip(side.holds, rows, strict=True):
        trace.slice(tracks[row], short(hold.lock), hold.start * _STEP_NS, hold.stop * _STEP_NS)

    flows: dict[Key, bytes] = defaultdict(bytes)
    for cause, effect in side.arrows():
        flow = next(trace.ids)
        flows[cause] += _fixed(_FLOW_OUT, flow)
        flows[effect] += _fixed(_FLOW_IN, flow)
    for key, event in side.events.items():
        more = _field(_CATEGORY, event.kind) + flows.get(key, b"")
        more += _annotations(
            event=f"{event.cpu}:{event.id}",
            thread=event.thread,
            source=side.place(event) or None,
            vector=" ".join(map(str, event.vector)),
        )
        start = event.lamport * _STEP_NS
        trace.slice(cpus[event.cpu][1], side.describe(event), start, start + _EVENT_NS, more)


def _annotations(**values: int | str | None) -> bytes:
    def each() -> Iterator[bytes]:
        for name, value in values.items():
            if value is not None:
                number = _UINT_VALUE if isinstance(value, int) else _STRING_VALUE
                yield _field(_ANNOTATION, _field(_ANNOTATION_NAME, name) + _field(number, value))

    return b"".join(each())


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _fixed(number: int, value: int) -> bytes:
    return _varint(number << 3 | 1) + struct.pack("<Q", value)


def _varint(value: int) -> bytes:
    data = bytearray()
    while value >= 0x80:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    data.append(value)
    return bytes(data)
