"""`report`: its command line, its windows, and the files that Graphviz and Perfetto read."""

import json
import subprocess
from collections import Counter, defaultdict
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from ringprint.api import report as writing
from ringprint.api.report import write_report
from ringprint.races import Race, RacingAccess
from ringprint.recording.layout import Lane
from ringprint.report.contrast import contrast
from ringprint.report.page_failure import race_data
from ringprint.report.picture import Subject, draw
from support import DEADLINE_S, answer, cli, record_c, write
from support.forging import rewritten, streams_of
from support.report_samples import SHOWN, diverged_paper, hostile_recording
from support.samples import busiest_cpu, copy_of, golden, long_recording


@pytest.fixture(scope="module")
def diverged(tmp_path_factory):
    return diverged_paper(tmp_path_factory.mktemp("diverged"))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return hostile_recording(tmp_path_factory.mktemp("hostile"))


def graphviz(path, form):
    done = subprocess.run(["dot", f"-T{form}", path], capture_output=True, timeout=DEADLINE_S)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def read_trace(path):
    """The tracks' names, and each track's slices as their first and last packets."""
    trace = Trace.FromString(path.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size
    names, slices = {}, defaultdict(list)
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id
        event = packet.track_event
        if packet.HasField("track_descriptor"):
            assert packet.track_descriptor.parent_uuid in (0, *names)
            names[packet.track_descriptor.uuid] = packet.track_descriptor.name
        elif event.type == TrackEvent.TYPE_SLICE_END:
            slices[event.track_uuid][-1][1] = packet
        else:
            assert event.track_uuid in names
            is_instant = event.type == TrackEvent.TYPE_INSTANT
            slices[event.track_uuid].append([packet, packet if is_instant else None])
    return names, slices


def begun(names, slices, ending):
    """The slices of the tracks whose names end so, which must not overlap."""
    tracks = [each for uuid, each in slices.items() if names[uuid].endswith(ending)]
    for track in tracks:
        times = [packet.timestamp for pair in track for packet in pair]
        assert times == sorted(times)
    return [first for track in tracks for first, _ in track]


def annotation(packet, name):
    return next(a.string_value for a in packet.track_event.debug_annotations if a.name == name)


def test_paths_in_the_graph_are_exactly_the_order_of_the_vector_clocks(tmp_path):
    write_report(golden(), output=tmp_path / "paper.dot")
    graph = json.loads(graphviz(tmp_path / "paper.dot", "dot_json"))
    names = [each["name"] for each in graph["objects"]]
    parents = defaultdict(list)
    for edge in graph["edges"]:
        parents[names[edge["head"]]].append(names[edge["tail"]])
    past = {}
    for event in golden().events():
        name = f"recorded_{event.cpu}_{event.id}"
        past[name] = {name}.union(*(past[parent] for parent in parents[name]))
        counts = enumerate(event.vector)
        assert past[name] == {f"recorded_{cpu}_{id}" for cpu, n in counts for id in range(n)}
        for cause in (each for each in parents[name] if each.split("_")[1] != str(event.cpu)):
            assert not any(cause in past[other] for other in parents[name] if other != cause)


def test_the_graph_marks_the_first_divergence_on_both_sides(diverged, tmp_path):
    *paths, first = diverged
    written = answer("report", *paths, "-o", tmp_path / "graph.gv")
    assert (written["verdict"], written["first_divergence"]) == ("diverged", first)
    nodes = json.loads(graphviz(tmp_path / "graph.gv", "dot_json"))["objects"]
    assert [node["name"] for node in nodes if node.get("penwidth")] == [
        f"{side}_{first['cpu']}_{first['id']}" for side in ("original", "replayed")
    ]


def test_a_race_without_a_name_in_the_source_goes_by_its_variable():
    access = RacingAccess(1, write=True, atomic=False, frees=False, file=None, line=None, stack=())
    shown = race_data(golden(), Race("block allocated by libc", "heap", 0, None, (access, access)))
    assert shown["name"] == "block allocated by libc"
    assert shown["pairs"][0][0]["text"] == "writes block allocated by libc"


def test_the_trace_has_every_event_hold_and_flow(tmp_path):
    write_report(golden(), output=tmp_path / "paper.pftrace")
    names, slices = read_trace(tmp_path / "paper.pftrace")
    events = {f"{event.cpu}:{event.id}": event for event in golden().events()}
    drawn = {annotation(each, "event"): each for each in begun(names, slices, " events")}
    assert {name: each.timestamp for name, each in drawn.items()} == {
        name: 1000 * event.lamport for name, event in events.items()
    }
    assert Counter(each.track_event.name for each in begun(names, slices, " holds")) == {"lock": 50}

    for event in (event for event in events.values() if event.kind == "lock"):
        (track,) = (uuid for uuid, name in names.items() if name == f"CPU {event.cpu}")
        time = 1000 * event.lamport
        running = [a.track_event.name for a, b in slices[track] if a.timestamp < time < b.timestamp]
        assert running == [f"thread {event.thread}"]

    sources = {id: name for name, each in drawn.items() for id in each.track_event.flow_ids}
    ends = {id: name for name, p in drawn.items() for id in p.track_event.terminating_flow_ids}
    assert sources.keys() == ends.keys()
    assert len(sources) >= golden().summary.handoffs // 2
    for id, name in sources.items():
        assert events[name].id + 1 == events[ends[id]].vector[events[name].cpu]


def test_holds_that_overlap_without_nesting_get_tracks_of_their_own(tmp_path):
    source = """
        #include <pthread.h>
        static pthread_mutex_t chain[6];
        int main(void) {
            pthread_mutex_lock(&chain[0]);
            for (int i = 1; i < 6; i++) {
                pthread_mutex_lock(&chain[i]);
                pthread_mutex_unlock(&chain[i - 1]);
            }
        }
    """
    write_report(record_c(tmp_path, source)["recording"], output=tmp_path / "chain.pb")
    names, slices = read_trace(tmp_path / "chain.pb")
    assert list(names.values()).count("thread 0 holds") == 2
    assert len({each.track_event.name for each in begun(names, slices, " holds")}) == 6


def test_the_trace_of_two_runs_names_the_divergence(diverged, tmp_path):
    *paths, first = diverged
    answer("report", *paths, "-o", tmp_path / "trace", "--format", "perfetto")
    names, slices = read_trace(tmp_path / "trace")
    assert {"original: paper", "replayed: paper"} < set(names.values())
    _, marker = begun(names, slices, "paper: diverged")
    assert annotation(marker, "replayed") == first["replayed"]


def test_text_stays_text(hostile, tmp_path):
    for name in ("a.dot", "a.pftrace"):
        answer("report", hostile, "-o", tmp_path / name)
    picture = ElementTree.fromstring(graphviz(tmp_path / "a.dot", "svg"))
    texts = {each.text for each in picture.iter("{http://www.w3.org/2000/svg}text")}
    assert {f"{SHOWN}: exit", "lock <b>&lt;", r"<u>&gt;\x07.c:5"} < texts
    names, _ = read_trace(tmp_path / "a.pftrace")
    assert f"recorded: {SHOWN}" in names.values()
    said = cli("report", hostile, "-o", tmp_path / "[red]\x1b[2J\udcff.html").stdout
    assert r"/[red]\x1b[2J\xff.html" in said


def test_a_long_run_keeps_its_start_end_and_divergence_and_a_chosen_event(tmp_path):
    recording = long_recording()
    cpu = busiest_cpu(recording)
    count = recording.event_count(cpu)
    streams = streams_of(recording)
    streams[cpu, Lane.REGISTERS]["rbx"][count // 3] ^= 1
    other = rewritten(recording, tmp_path / "other", streams)
    path, chosen = tmp_path / "long.dot", f"{cpu}:{count * 2 // 3}"
    written = write_report(recording, other, output=path, events=[chosen])
    assert 500 < written.detailed <= 1000 < written.events

    graph = json.loads(graphviz(path, "dot_json"))
    assert f"{written.detailed:,} of {written.events:,} events are shown" in graph["label"]
    nodes = {each["name"] for each in graph["objects"] if "nodes" not in each and "_gvid" in each}
    *_, last = recording.events()
    wanted = [(0, 0), (cpu, count // 3), (cpu, count * 2 // 3), (last.cpu, last.id)]
    assert {f"{side}_{cpu}_{id}" for side in ("first", "second") for cpu, id in wanted} < nodes


@pytest.mark.parametrize("budget", [24, 60, 150])
def test_a_window_agrees_with_the_whole_run(budget):
    def moments(spans, *keys):
        return {
            (*(getattr(each, key) for key in keys), time)
            for each in spans
            for time in range(each.start, each.stop)
        }

    (whole,) = draw(Subject([golden()], None, [], []), 10_000).sides
    for event in list(golden().events())[::17]:
        (part,) = draw(Subject([golden()], None, [event], []), budget).sides
        assert (event.cpu, event.id) in part.events
        assert len(part.events) <= budget
        assert set(part.arrows()) == {pair for pair in whole.arrows() if {*pair} <= {*part.events}}
        times = {each.lamport for each in part.events.values()}
        running = moments(whole.stints, "cpu", "thread")
        assert moments(part.stints, "cpu", "thread") == {
            each for each in running if {each[-1], each[-1] + 1} <= times
        }
        assert moments(part.holds, "thread", "lock") <= moments(whole.holds, "thread", "lock")


def test_a_page_past_its_limit_shows_fewer_events(tmp_path, monkeypatch):
    whole = write_report(golden(), output=tmp_path / "whole.html")
    monkeypatch.setattr(writing, "MAX_PAGE_BYTES", whole.size - 1)
    smaller = write_report(golden(), output=tmp_path / "smaller.html")
    assert smaller.path.stat().st_size == smaller.size < whole.size
    assert 0 < smaller.detailed < whole.detailed == golden().summary.events


def test_clocks_that_stand_still_are_refused(tmp_path):
    streams = streams_of(long_recording())
    for cpu in range(2):
        streams[cpu, Lane.EVENT]["lamport"] = 7
    forged = rewritten(long_recording(), tmp_path / "forged", streams)
    answer("report", forged.path, "-o", tmp_path / "a.dot", status=20)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--format", "pdf"], "html, perfetto, dot"),
        (["--races", "--format", "dot"], "Only a page lists races"),
        (["--event", "first"], "CPU:ID"),
        (["--event", "0:99999"], "has no event 99999"),
        (["--event", "0:0"] * 9, "at most 8"),
        (["-o", "."], "not a plain file"),
        (["-o", "paper/streams/a.html"], "within it would damage it"),
        (["-o", "taken.html"], "--force"),
        (["-o", "taken.html/a.html"], "not a folder"),
    ],
)
def test_bad_input_changes_nothing(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    copy_of(golden(), tmp_path / "paper")
    taken = write(tmp_path / "taken.html", "mine")
    before = set(tmp_path.rglob("*"))
    refused = answer("report", "paper", "-o", "a.html", *options, status=2)
    assert words in refused["error"]["message"]
    assert (set(tmp_path.rglob("*")), taken.read_text()) == (before, "mine")


def test_force_replaces_a_file_and_the_same_run_gives_the_same_bytes(tmp_path):
    taken, fresh = write(tmp_path / "taken", "mine"), tmp_path / "new" / "fresh.html"
    assert answer("report", golden().path, "-o", taken, "--force")["format"] == "html"
    answer("report", golden().path, "-o", fresh)
    assert taken.read_bytes() == fresh.read_bytes()


@pytest.mark.parametrize("format", ["perfetto", "dot"])
def test_a_recording_without_events_has_no_trace_or_graph(tmp_path, format):
    empty = rewritten(golden(), tmp_path / "empty", {})
    refused = answer("report", empty.path, "-o", tmp_path / "a", "--format", format, status=2)
    assert "has no events" in refused["error"]["message"]


@given(st.binary(), st.binary(), st.binary(), st.sampled_from([0, 65_500, 131_072]), st.data())
def test_a_contrast_finds_the_first_differing_byte_however_the_pieces_fall(start, a, b, pad, data):
    texts = [b"\n" * pad + start + rest for rest in (a, b)]
    cuts = [data.draw(st.integers(0, len(text))) for text in texts]
    found = contrast(*([text[:cut], text[cut:]] for text, cut in zip(texts, cuts, strict=True)))
    assert (found is None) == (a == b)
    if found:
        offset = found["offset"]
        assert texts[0][:offset] == texts[1][:offset]
        assert texts[0][offset : offset + 1] != texts[1][offset : offset + 1]
        assert found["line"] == texts[0][:offset].count(b"\n") + 1
        assert found["sizes"] == list(map(len, texts))


def test_a_contrast_keeps_characters_whole():
    found = contrast(["café €1\n".encode()], ["café ₭1\n".encode()])
    assert (found["before"], found["sides"]) == ("café ", [("€", r"1\n"), ("₭", r"1\n")])
