"""The paper's experiment, and that its replay is a second execution of a parallel run."""

from unittest import mock

import pytest
import ringprint
from ringprint.engines.interface import Boot, Replay
from ringprint.engines.rings import session
from ringprint.engines.rings.boot import boot_files
from ringprint.recording.layout import COMPONENTS, Lane
from support import PROGRAMS, answer, define, line_of, record, record_c, replay, round_trip

STATE = {"event", "syscall", "lock", "context"}
MANY_LOCKS = PROGRAMS / "replay/many_locks.c"


def test_each_planted_fault_shows_in_its_own_component_of_state():
    (scenario,) = answer("run", "paper")["scenarios"]
    found = {case["name"]: STATE.intersection(case["differs"]) for case in scenario["cases"]}
    assert found == {
        "control": set(),
        "event reordering": {"event"},
        "lock state": {"lock"},
        "syscall result": {"syscall"},
    }


def test_recordings_contend_and_differ(tmp_path):
    recordings = [record("paper", tmp_path / str(number)) for number in range(5)]
    assert len({recorded["fingerprint"] for recorded in recordings}) == 5
    for recorded in recordings:
        assert recorded["lock_events"] == 100
        assert recorded["handoffs"] >= 15


@pytest.mark.parametrize("transport", ["shared", "qmp", "serial"])
def test_a_recording_replays_over_every_transport_in_both_modes(tmp_path, transport):
    recorded = record("paper", tmp_path / "rec", "--transport", transport)
    for other in ("shared", "qmp", "serial"):
        for mode in ([], ["--parallel"]):
            replayed = replay(recorded, "--transport", other, *mode)
            assert replayed["fingerprint"] == recorded["fingerprint"]


@pytest.mark.parametrize("algorithm", ["blake3", "sha256", "fnv1a256"])
def test_the_guest_hashes_streams_of_many_blocks_as_the_harness_does(tmp_path, algorithm):
    # A disagreement between the two ends a command with status 3.
    options = ("--hash", algorithm, "--guest-hash", "--ring", "64K", "--cpus", 3, "--", 700)
    assert round_trip(tmp_path, MANY_LOCKS, *options)["lock_events"] == 5600


@pytest.mark.parametrize("cpus", [1, 2, 16])
def test_any_number_of_cpus(tmp_path, cpus):
    recorded = record("paper", tmp_path / "rec", "--cpus", cpus)
    assert recorded["output"] == "50 lock operations\n"
    assert replay(recorded)["verdict"] == replay(recorded, "--parallel")["verdict"] == "match"


def test_a_replay_is_given_no_events(tmp_path):
    recording = ringprint.load_recording(record("paper", tmp_path / "rec")["recording"])
    asked = set()

    def feed(cpu, lane):
        asked.add(lane)
        return recording.chunks(cpu, lane)

    boot = Boot(recording.kernel, recording.program, recording.context, replay=Replay(feed))
    given = b"".join(chunk for _, chunks in boot_files(boot) for chunk in chunks)
    assert asked == {Lane.SCHEDULE, Lane.INPUT}
    entries = [
        entry.tobytes()
        for streams in recording.streams
        for lane in COMPONENTS
        for frame in streams[lane].frames()
        for entry in frame
    ]
    # Nearly empty entries can occur in any bytes by chance.
    telling = [entry for entry in entries if len(entry) - entry.count(0) >= 7]
    assert len(telling) > 500
    assert not any(entry in given for entry in telling)
    assert b"50 lock operations" not in given


@pytest.mark.parametrize(("transport", "rounds"), [("shared", 4000), ("qmp", 300), ("serial", 80)])
def test_rings_that_overflow_many_times_lose_no_event(tmp_path, transport, rounds):
    options = ("--ring", "16K", "--transport", transport, "--", rounds)
    with mock.patch.object(session, "copy_part", wraps=session.copy_part) as copy_part:
        recorded = round_trip(tmp_path, MANY_LOCKS, *options)
    assert copy_part.call_count > 2 * 2 * 2 * 4  # in both boots, both halves of four rings twice
    assert recorded["lock_events"] == 8 * rounds
    assert recorded["output"] == f"{4 * rounds}\n"
    assert replay(recorded, "--parallel")["verdict"] == "match"
    recording = ringprint.load_recording(recorded["recording"])
    for cpu in range(4):
        ids = [event.id for event in recording.events_of(cpu)]
        assert ids == list(range(len(ids)))


@pytest.mark.parametrize("mode", [[], ["--parallel"]])
@pytest.mark.parametrize("detour", ["for (;;) {}", "pthread_barrier_wait(&never)"])
def test_a_replay_that_cannot_go_on_diverges_by_itself(tmp_path, mode, detour):
    source = PROGRAMS / "replay/detour.c"
    # With a timeout of a week, only the guest's own noticing can end the replay.
    recorded = record_c(tmp_path, source, define("DETOUR", detour), "--timeout", 604800)
    replayed = replay(recorded, "--perturb", "syscall-result:syscall=yield", *mode, status=1)
    assert replayed["outcome"]["kind"] in ("stalled", "deadlock")
    assert replayed["first_divergence"]["line"] == line_of(source, "yields")
