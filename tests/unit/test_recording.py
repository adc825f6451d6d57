"""Writing recordings, reading them back, and what their events must satisfy."""

import random

import numpy as np
import pytest
import ringprint
from hypothesis import given, settings
from hypothesis import strategies as st
from ringprint.base.errors import BadEvidence, BadInput
from ringprint.recording import LockEntry, RecordingWriter, codec, open_recording
from ringprint.recording.contents import EVENTS
from ringprint.recording.fingerprint import hash_function
from ringprint.recording.layout import COMPONENTS, Lane
from ringprint.recording.recording import fingerprint_of
from ringprint.recording.stream import FRAME_ENTRIES, Stream
from support import record, second_verifier
from support.forging import rewritten, streams_of
from support.samples import LONG_OUTPUT, busiest_cpu, copy_of, golden, long_recording


def writer_like(recording, path, sources=None, **options):
    parts = recording.kernel, recording.program, sources or recording.sources, recording.scenario
    return RecordingWriter(path, recording.context, *parts, **options)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([1, 2, 63, 64, 65, 128, 1000]),
    st.sampled_from([1, 8, 16, 24, 80]),
    st.lists(st.sampled_from([0, 1, 127, 128, 255]), min_size=1, max_size=4),
    st.integers(0),
)
def test_a_frame_decodes_to_its_entries(count, size, alphabet, seed):
    data = bytes(random.Random(seed).choices(alphabet, k=count * size))
    stored = codec.encode(memoryview(data), size)
    assert codec.decode(stored, count, size) == data
    assert second_verifier.frame_entries(stored, count, size) == data
    with pytest.raises(ValueError, match="frame"):
        codec.decode(stored[:-1], count, size)


def test_a_frame_of_noise_stays_within_the_limit_that_readers_set():
    for count, size in [(1, 1), (1, 80), (64, 8), (FRAME_ENTRIES, 80), (1 << 18, 1)]:
        data = memoryview(random.Random(size).randbytes(count * size))
        assert len(codec.encode(data, size)) <= codec.stored_limit(len(data))


def test_the_recording_does_not_depend_on_how_the_rings_were_drained(tmp_path):
    original, generator = long_recording(), random.Random(1)
    rest = {key: rows for key, rows in streams_of(original).items() if len(rows)}
    with writer_like(original, tmp_path / "rec") as writer:
        while rest:
            key = generator.choice(list(rest))
            count = generator.choice([1, 7, 1023, 1024, FRAME_ENTRIES + 1])
            writer.append(*key, rest[key][:count].tobytes())
            rest[key] = rest[key][count:]
            if not len(rest[key]):
                del rest[key]
        assert writer.events == original.summary.events
        writer.finish()
    assert open_recording(tmp_path / "rec").manifest_bytes == original.manifest_bytes


def test_a_replay_reuses_only_the_frames_that_are_the_same(tmp_path):
    original = long_recording()
    streams = streams_of(original)
    streams[busiest_cpu(original), Lane.REGISTERS]["r12"][FRAME_ENTRIES - 1] += 1
    with writer_like(original, tmp_path / "replay", original=original) as writer:
        for (cpu, lane), rows in streams.items():
            if lane in COMPONENTS:
                writer.append(cpu, lane, rows.tobytes())
        writer.finish()
    replay = open_recording(tmp_path / "replay")
    assert replay.manifest.replay_of == original.fingerprint != replay.fingerprint
    for key, rows in streams_of(replay).items():  # with the schedule and inputs
        assert rows.tobytes() == streams[key].tobytes()


def test_changing_any_byte_of_any_event_changes_its_component_and_the_fingerprint():
    original, changes = golden(), 0
    cpus, algorithm = original.context.cpus, original.context.hash

    def hashed(cpu, lane, data):
        stream = Stream(original.path, cpu, lane, cpus, hash_function(algorithm), EVENTS)
        stream.absorb(data)
        return stream

    for (cpu, lane), rows in streams_of(original).items():
        if lane not in COMPONENTS or not len(rows):
            continue
        data, roots = rows.view("u1").data, {original.streams[cpu][lane].tree.root()}
        for at in range(len(data)):
            data[at] ^= 1 << at % 8
            changed = hashed(cpu, lane, data)
            data[at] ^= 1 << at % 8
            roots.add(changed.tree.root())
        assert len(roots) == len(data) + 1
        changes += len(data)
        # The fingerprint sees a stream only through its root, so once for each is enough.
        streams = [dict(lanes) for lanes in original.streams]
        streams[cpu][lane] = changed
        tree = fingerprint_of(streams, algorithm)
        assert tree.root != original.fingerprint
        assert tree.components.items() - original.components.items() == {
            (lane.label, tree.components[lane.label])
        }
    assert changes > 100 * original.summary.events


def test_a_second_verifier_gets_the_same_fingerprint(tmp_path):
    assert second_verifier.fingerprint(long_recording().path) == long_recording().fingerprint
    for cpus, algorithm in [(1, "sha256"), (5, "fnv1a256"), (16, "blake3")]:
        made = record("paper", tmp_path / algorithm, "--cpus", cpus, "--hash", algorithm)
        assert second_verifier.fingerprint(tmp_path / algorithm) == made["fingerprint"]


def check_clocks(recording):
    cpus = range(recording.context.cpus)
    heads = [streams_of(recording)[cpu, Lane.EVENT] for cpu in cpus]
    for cpu, own in enumerate(heads):
        vectors = own["vector"].astype("i8")
        assert (own["cpu"] == cpu).all()
        assert (own["id"] == np.arange(len(own))).all()
        assert (vectors[:, cpu] == own["id"] + 1).all()
        assert (np.diff(vectors, axis=0) >= 0).all()
        longest_before = np.concatenate([[0], own["lamport"]])[:-1]
        for other in set(cpus) - {cpu}:
            knows = vectors[:, other] > 0
            causes = heads[other][vectors[knows, other] - 1]  # the latest event that it has seen
            assert (causes["vector"] <= vectors[knows]).all()  # so it has seen that one's past
            assert (causes["vector"][:, cpu] <= own["id"][knows]).all()  # and there is no cycle
            longest_before[knows] = np.maximum(longest_before[knows], causes["lamport"])
        assert (own["lamport"] == longest_before + 1).all()

    latest = {}  # of each thread and each lock, whose events are all ordered
    for event in recording.events():
        keys = [] if event.kind == "context" else [("thread", event.thread)]
        if isinstance(event.entry, LockEntry) and event.name in ("lock", "unlock"):
            keys.append(("lock", event.entry.address))
        for key in keys:
            if before := latest.get(key):
                assert event.vector[before.cpu] > before.id, (before, event)
            latest[key] = event


def test_the_clocks_of_real_runs_satisfy_their_laws(tmp_path):
    check_clocks(long_recording())
    for name, cpus in [("paper", 4), ("philosophers", 3), ("queue", 7)]:
        record(name, tmp_path / name, "--cpus", cpus)
        check_clocks(open_recording(tmp_path / name))


def test_the_summary_is_derived_from_the_streams():
    recording = long_recording()
    summary, events = recording.summary, list(recording.events())
    assert (summary.outcome.kind, summary.outcome.status) == ("exit", 7)
    assert summary.output == LONG_OUTPUT[: 64 << 10]
    assert b"".join(recording.output()).decode() == LONG_OUTPUT
    assert (summary.events, summary.lock_events) == (len(events), 60000)
    assert events == sorted(events, key=lambda event: (event.lamport, event.cpu))
    assert (events[0].name, events[-1].name) == ("start", "outcome")
    holders, handoffs = {}, 0
    for event in events:
        if event.name == "lock":
            handoffs += holders.get(event.entry.address, event.cpu) != event.cpu
            holders[event.entry.address] = event.cpu
    assert summary.handoffs == handoffs


def test_any_event_can_be_read_on_its_own():
    recording = long_recording()
    cpu = busiest_cpu(recording)
    events = list(recording.events_of(cpu))
    for number in (len(events) - 1, FRAME_ENTRIES, 0, FRAME_ENTRIES - 1, 1024, 1023):
        assert recording.event(cpu, number) == events[number]
    for place in [(cpu, len(events)), (cpu, -1), (2, 0), (-1, 0)]:
        with pytest.raises(BadInput):
            recording.event(*place)


def test_streams_take_under_ten_bytes_an_event():
    recording = long_recording()
    files = recording.manifest.files
    stored = sum(file.size for name, file in files.items() if name.startswith("streams/"))
    assert stored <= 10 * recording.summary.events


def test_any_source_name_stays_inside_the_recording(tmp_path):
    sources = {"../../up.c": b"a", "/etc/abs.h": b"", "sub/..": b"c", "é\n" * 200: b"d"}
    with writer_like(golden(), tmp_path / "deep" / "rec", sources) as writer:
        writer.finish()
    assert open_recording(tmp_path / "deep" / "rec").sources == sources
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["rec"]


def test_an_interrupted_writer_leaves_nothing_and_replaces_nothing(tmp_path):
    kept = copy_of(golden(), tmp_path / "kept")
    for path in (kept, tmp_path / "new"):
        with pytest.raises(KeyboardInterrupt), writer_like(golden(), path, overwrite=True):
            raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [kept]
    assert open_recording(kept).fingerprint == golden().fingerprint


def test_only_a_recording_is_replaced_and_only_when_asked(tmp_path):
    kept = copy_of(golden(), tmp_path / "kept")
    with pytest.raises(BadInput, match="already exists"):
        writer_like(golden(), kept)
    with pytest.raises(BadInput, match="being replayed"):
        writer_like(golden(), kept, overwrite=True, original=open_recording(kept))
    for precious, why in ((tmp_path, "not a recording"), (kept / "kernel.elf", "would damage it")):
        with pytest.raises(BadInput, match=why):
            writer_like(golden(), precious, overwrite=True)
    other = golden("wordcount")
    assert (
        rewritten(other, kept).fingerprint == open_recording(kept).fingerprint == other.fingerprint
    )
    assert list(tmp_path.iterdir()) == [kept]


def test_a_recording_that_appears_during_the_run_is_kept(tmp_path):
    with writer_like(golden("wordcount"), tmp_path / "rec") as writer:
        copy_of(golden(), tmp_path / "rec")
        with pytest.raises(BadInput, match="already exists"):
            writer.finish()
    assert open_recording(tmp_path / "rec").fingerprint == golden().fingerprint


def test_an_event_that_lacks_an_entry_is_reported(tmp_path):
    streams = streams_of(golden())
    streams[0, Lane.SYSCALL] = streams[0, Lane.SYSCALL][1:]
    with pytest.raises(BadEvidence, match="Event 0 of CPU 0"):
        rewritten(golden(), tmp_path / "rec", streams).event(0, 0)


@pytest.mark.parametrize(
    ("lane", "kept", "words"),
    [
        (Lane.SYSCALL, slice(1, None), "Event 0 of CPU 0 lacks"),
        (Lane.REGISTERS, slice(1), "Event 1 of CPU 0 lacks"),
        (Lane.EVENT, slice(1), "entry of CPU 0 belongs to no event"),
    ],
)
def test_no_array_is_made_of_entries_that_do_not_fit_their_events(tmp_path, lane, kept, words):
    streams = streams_of(golden())
    streams[0, lane] = streams[0, lane][kept]
    with pytest.raises(BadEvidence, match=words):
        ringprint.events(rewritten(golden(), tmp_path / "rec", streams))
