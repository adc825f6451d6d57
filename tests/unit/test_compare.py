"""Finding the first divergence, between real recordings and edited copies of them."""

import numpy as np
import pytest
from ringprint.compare.divergence import EVENTS_BEFORE, compare
from ringprint.recording import open_recording
from ringprint.recording.layout import COMPONENTS, DENSE, Lane
from ringprint.recording.stream import FRAME_ENTRIES, Stream
from support import record
from support.forging import rewritten, streams_of
from support.samples import busiest_cpu, golden, long_recording


def cut(streams, cpu, events):
    """Keeps only that many of a CPU's events."""
    for lane in COMPONENTS:
        rows = streams[cpu, lane]
        streams[cpu, lane] = rows[:events] if lane in DENSE else rows[rows["event"] < events]


def test_a_recording_matches_its_copy(tmp_path):
    result = compare(golden(), rewritten(golden(), tmp_path / "copy"))
    assert (result.verdict, result.differs, result.first_divergence) == ("match", (), None)
    assert result.context_changes == ()


@pytest.mark.parametrize(
    ("lane", "field", "named"),
    [
        (Lane.EVENT, "lamport", "event.lamport"),
        (Lane.SYSCALL, "result", "syscall.result"),
        (Lane.LOCK, "address", "lock.address"),
        (Lane.CONTEXT, "reason", "context.reason"),
        (Lane.MEMORY, "value", "memory.checksum"),
        (Lane.REGISTERS, "r13", "registers.r13"),
        (Lane.IO, "size", "io.size"),
    ],
)
def test_a_changed_field_is_named_with_its_event(tmp_path, lane, field, named):
    original, streams = long_recording(), streams_of(long_recording())
    cpu = max(range(2), key=lambda cpu: len(streams[cpu, lane]))
    rows = streams[cpu, lane]
    at = len(rows) * 3 // 4
    rows[field][at:] ^= 1
    result = compare(original, rewritten(original, tmp_path / "edited", streams))
    first, number = result.first_divergence, at if lane in DENSE else rows["event"][at]
    assert (result.verdict, result.differs) == ("diverged", (lane.label,))
    assert (first.cpu, first.id, first.field) == (cpu, number, named)
    assert first.recorded != first.replayed
    assert first.thread == original.event(cpu, number).thread
    assert [event.id for event in first.before] == list(range(number - EVENTS_BEFORE, number))


def test_it_gives_both_values_and_the_source_line(tmp_path):
    original, streams = golden(), streams_of(golden())
    taken = next(event for event in original.events() if event.name == "lock")
    rows = streams[taken.cpu, Lane.LOCK]
    rows["address"][rows["event"] == taken.id] += 0x1000
    first = compare(original, rewritten(original, tmp_path / "edited", streams)).first_divergence
    address = original.symbols.address("lock")
    assert (first.recorded, first.replayed) == (hex(address), hex(address + 0x1000))
    assert b"pthread_mutex_lock(" in original.sources[first.file].splitlines()[first.line - 1]


def test_the_least_lamport_time_wins_and_then_the_least_cpu(tmp_path):
    original = golden()
    events = list(original.events())
    for start in range(5, len(events) - 40, 37):
        streams = streams_of(original)
        for event in events[start : start + 40]:
            streams[event.cpu, Lane.REGISTERS]["rbx"][event.id] ^= 1
        first = compare(
            original, rewritten(original, tmp_path / "edited", streams)
        ).first_divergence
        assert (first.cpu, first.id) == (events[start].cpu, events[start].id)


def test_a_changed_event_comes_before_a_missing_one(tmp_path):
    original, streams = golden(), streams_of(golden())
    cut(streams, 1, 2)
    short = rewritten(original, tmp_path / "short", streams)
    missing, extra = compare(original, short), compare(short, original)
    for first in (missing.first_divergence, extra.first_divergence):
        assert (first.cpu, first.id, first.field) == (1, 2, "event")
    assert missing.first_divergence.replayed is extra.first_divergence.recorded is None
    assert missing.first_divergence.recorded == extra.first_divergence.replayed is not None

    streams[0, Lane.MEMORY]["value"][-1] ^= 1
    first = compare(original, rewritten(original, tmp_path / "both", streams)).first_divergence
    assert (first.cpu, first.id) == (0, original.event_count(0) - 1)


@pytest.mark.parametrize("events", [0, 1024, FRAME_ENTRIES])
def test_a_stream_that_ends_at_a_boundary(tmp_path, events):
    original, streams = long_recording(), streams_of(long_recording())
    cut(streams, busiest_cpu(original), events)
    first = compare(original, rewritten(original, tmp_path / "short", streams)).first_divergence
    assert (first.id, first.field, first.replayed) == (events, "event", None)


def test_a_missing_entry_is_blamed_on_its_own_event(tmp_path):
    original, streams = golden("wordcount"), streams_of(golden("wordcount"))
    cpu = max(range(2), key=lambda cpu: len(np.unique(streams[cpu, Lane.IO]["event"])))
    rows = streams[cpu, Lane.IO]
    streams[cpu, Lane.IO] = rows[rows["event"] != rows["event"][0]]
    first = compare(original, rewritten(original, tmp_path / "edited", streams)).first_divergence
    assert (first.id, first.field, first.replayed) == (rows["event"][0], "io", None)


def test_only_the_frames_around_the_difference_are_read(tmp_path, monkeypatch):
    original, streams = long_recording(), streams_of(long_recording())
    cpu = busiest_cpu(original)
    streams[cpu, Lane.REGISTERS]["rbx"][FRAME_ENTRIES + 2000 :] ^= 1
    pair = open_recording(original.path), rewritten(original, tmp_path / "edited", streams)
    read, stored = set(), Stream.stored

    def noting(stream, frame):
        read.add((stream.cpu, stream.lane, frame))
        return stored(stream, frame)

    monkeypatch.setattr(Stream, "stored", noting)
    assert compare(*pair).first_divergence.id == FRAME_ENTRIES + 2000
    assert {(each, frame) for each, lane, frame in read if lane in DENSE} == {(cpu, 1)}


def test_recordings_under_different_hashes_can_be_compared(tmp_path):
    streams = streams_of(golden())
    same = compare(golden(), rewritten(golden(), tmp_path / "same", streams, hash="sha256"))
    assert (same.verdict, [change.key for change in same.context_changes]) == ("match", ["hash"])
    streams[2, Lane.REGISTERS]["sp"][3] += 8
    other = compare(golden(), rewritten(golden(), tmp_path / "other", streams, hash="sha256"))
    assert (other.differs, other.first_divergence.id) == (("registers",), 3)


def test_recordings_with_different_numbers_of_cpus_can_be_compared(tmp_path):
    record("paper", tmp_path / "five", "--cpus", 5)  # whose entries are as long as with four
    for other in (open_recording(tmp_path / "five"), golden("wordcount")):
        for result in (compare(golden(), other), compare(other, golden())):
            assert (result.first_divergence.cpu, result.first_divergence.id) == (0, 0)
            assert "cpus" in [change.key for change in result.context_changes]
