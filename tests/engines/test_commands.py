"""Linux commands, from the command line to a verdict, on Debian's kernel."""

import os
import shutil
import signal

import pytest
import ringprint
import tomli_w
from support import ROOT, answer, cli, record, refusal, replay, second_verifier, write
from support.forging import edit_manifest
from support.processes import Harness

RACE = ROOT / "scenarios" / "linux-race.sh"
REPEATABLE = ("--clock", "2030-01-01T00:00:00Z", "--entropy", "seeded")


def script(folder, text, name="test.sh"):
    path = write(folder / name, f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("commands")


@pytest.fixture(scope="module")
def race(folder):
    return record(RACE, folder / "race.rec", "--seed", 1, *REPEATABLE)


@pytest.fixture(scope="module")
def other_race(folder):
    return record(RACE, folder / "other.rec", "--seed", 2, *REPEATABLE)


def test_the_bundled_race_runs_with_one_command_and_says_its_seed():
    finished = cli("run", "linux-race")
    assert finished.status == 0, finished.stdout + finished.stderr
    assert "4 CPUs, a Linux command, seed " in finished.stdout


def test_a_race_loses_updates_and_replays(race):
    assert 0 < int(race["output"].split()[1]) < 100
    assert (race["stderr"], race["console"], race["outcome"]["status"]) == ("", "", 0)
    replayed = replay(race)
    for key in ("fingerprint", "events", "checkpoints", "output"):
        assert replayed[key] == race[key]
    assert (
        second_verifier.fingerprint(ringprint.load_recording(race["recording"]).path)
        == (race["fingerprint"])
    )


def test_a_seed_a_clock_and_seeded_entropy_fix_the_fingerprint(race, other_race, tmp_path):
    again = record(RACE, tmp_path / "rec", "--seed", 1, *REPEATABLE)
    assert again["fingerprint"] == race["fingerprint"] != other_race["fingerprint"]


def test_a_replay_with_an_empty_cache_boots_to_the_same_state(race, tmp_path, monkeypatch):
    monkeypatch.setenv("RINGPRINT_CACHE", str(tmp_path))
    assert replay(race)["fingerprint"] == race["fingerprint"]
    assert any((tmp_path / "machines").iterdir())


def test_neighbours_share_one_kernel_and_each_stands_alone(race, other_race, tmp_path):
    kernels = [f"{each['recording']}/image.kernel" for each in (race, other_race)]
    assert os.path.samefile(*kernels)  # noqa: PTH121
    shutil.copytree(race["recording"], tmp_path / "copy")
    assert answer("verify", tmp_path / "copy")["fingerprint"] == race["fingerprint"]


def test_slices_and_system_calls_are_events(race):
    listed = answer("show", race["recording"], "--events")["event_list"]
    assert [event["lamport"] for event in listed] == list(range(1, race["events"] + 1))
    assert {event["cpu"] for event in listed if event["name"] == "slice"} == {0, 1, 2, 3}
    assert sum(event["name"] in ("clone", "fork", "vfork") for event in listed) >= 4
    table = ringprint.events(race["recording"])
    assert list(table["name"]) == [event["name"] for event in listed]
    checkpoints = answer("show", race["recording"], "--checkpoints")["checkpoint_list"]
    assert len(checkpoints) == race["checkpoints"] > 1


def test_the_launchers_calls_are_told_from_the_commands(race):
    calls = [e for e in ringprint.load_recording(race["recording"]).events() if e.kind == "syscall"]
    marked = {event.name for event in calls if event.describe().startswith("launcher: ")}
    unmarked = {event.name for event in calls if not event.describe().startswith("launcher: ")}
    assert {"mkdir", "execve"} <= marked
    assert "arch_prctl" in unmarked - marked  # with which the shell's loader sets up its thread


def test_two_seeds_part_at_an_event_and_a_page_shows_it(race, other_race, tmp_path):
    both = race["recording"], other_race["recording"]
    found = answer("diff", *both, status=1)
    assert found["first_divergence"]["field"].startswith(("context", "syscall", "event"))
    assert found["narrowing"]["last_matching"]["id"] == 0  # the booted machine
    assert "First divergence at CPU" in cli("diff", *both).stdout
    for name in ("page.html", "trace.pftrace", "graph.dot"):
        assert answer("report", *both, "-o", tmp_path / name)["detailed"] > 0


@pytest.mark.parametrize(
    ("component", "cpu", "field"),
    [("event", 2, "event.kind"), ("context", 2, "context.pc"), ("registers", 3, "registers.rip")],
)
def test_an_event_or_a_checkpoint_is_proved(race, tmp_path, component, cpu, field):
    options = "--component", component, "--cpu", cpu, "--event", 0, "-o", tmp_path / "proof"
    answer("prove", race["recording"], *options)
    (entry,) = answer("verify", tmp_path / "proof", "--expect", race["fingerprint"])["event"][
        "entries"
    ]
    assert field in entry


def test_a_replay_is_signed_for(race, tmp_path):
    path = shutil.copytree(race["recording"], tmp_path / "rec")
    keys = answer("keygen", tmp_path / "bob")
    answer("sign", path, "--key", keys["private"])
    replay(path, "--sign", keys["private"])
    receipts = answer("verify", path, "--key", keys["public"])["receipts"]
    assert sorted(receipt["role"] for receipt in receipts) == ["recorder", "replayer"]


def test_a_planted_fault_is_caught(race, monkeypatch):
    # Only to save time: a small image's test goes on down to the instruction.
    narrowing = "ringprint.engines.interleaved.engine.first_instruction"
    monkeypatch.setattr(narrowing, lambda *_, **__: None)
    replayed = replay(race, "--perturb", "memory:index=1", status=1)
    assert replayed["narrowing"]["first_differing"]["id"] == replayed["perturbation"]["event"] + 1


def test_a_replay_is_given_nothing_of_what_it_is_to_find(race):
    recording = ringprint.load_recording(race["recording"])
    given = {lane: sum(recording.manifest.entries[lane]) for lane in ("schedule", "input")}
    assert given == {"schedule": 1, "input": 32}  # one count, and the entropy


def test_options_reach_the_command_and_its_streams_stay_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "data" / "a", "from a file\n")
    write(tmp_path / "in", "from stdin\n")
    script(tmp_path, 'cat data/a -; echo "$GREETING" "$@"; date -u +%Y; echo oh >&2; exit 7')
    options = ("--include", "data", "--include", "cat", "--include", "date", "--stdin", "in")
    more = ("--env", "GREETING=a=b", *REPEATABLE, "--", "x y", "z")
    made = record("test.sh", tmp_path / "rec", *options, *more)
    assert made["output"] == "from a file\nfrom stdin\na=b x y z\n2030\n"
    assert (made["stderr"], made["outcome"]["kind"], made["outcome"]["status"]) == (
        "oh\n",
        "exit",
        7,
    )


def test_without_a_seed_each_recording_draws_a_seed_and_entropy(tmp_path):
    path = script(tmp_path, "read -r id </proc/sys/kernel/random/uuid; echo $id")
    first, second = (record(path, tmp_path / name) for name in ("a", "b"))
    assert first["context"]["seed"] != second["context"]["seed"]
    assert first["output"] != second["output"]
    assert replay(first)["output"] == first["output"]


@pytest.mark.parametrize(
    ("text", "options", "kind", "words"),
    [
        ("kill -ABRT $$", [], "assert", "SIGABRT"),
        ("kill -SEGV $$", [], "fault", "SIGSEGV"),
        ("echo c >/proc/sysrq-trigger", [], "fault", "Kernel panic"),
        ("while :; do :; done", ["--timeout", "500ms"], "timeout", "still running"),
    ],
)
def test_every_ending_is_named_and_replays(tmp_path, text, options, kind, words):
    made = record(script(tmp_path, text), tmp_path / "rec", *options)
    assert made["outcome"]["kind"] == kind
    assert words in made["outcome"]["description"]
    assert replay(made)["outcome"] == made["outcome"]


def test_a_soak_takes_a_new_seed_for_each_run_and_goes_on(tmp_path):
    path = script(tmp_path, ":")
    assert answer("soak", path, "--runs", 1, "-o", tmp_path / "soak")["matched"] == 1
    resumed = answer("soak", path, "--runs", 2, "-o", tmp_path / "soak")
    assert (resumed["matched"], resumed["resumed"]) == (2, 1)


def test_another_build_is_named_only_if_it_goes_another_way(race, tmp_path):
    path = shutil.copytree(race["recording"], tmp_path / "rec")
    edit_manifest(path, lambda body: body["context"].update(qemu_build="7.2.0 (Elsewhere)"))
    replay(path)
    edit_manifest(path, lambda body: body["context"].update(seed="3"))
    assert "Elsewhere" in refusal("replay", path, status=3)
    edit_manifest(path, lambda body: body["context"].update(qemu="6.0.0"))
    assert "QEMU 6.0.0" in refusal("replay", path, status=3)


def test_a_command_without_argv_is_not_taken_for_an_image(race, tmp_path):
    path = shutil.copytree(race["recording"], tmp_path / "rec")
    edit_manifest(path, lambda body: body["context"].update(command=[]))
    assert "context.command" in refusal("show", path, status=20)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_a_signal_leaves_no_process_and_no_recording(race, tmp_path, number):
    harness = Harness("record", script(tmp_path, "while :; do :; done"), "-o", tmp_path / "rec")
    try:
        harness.guests()
        harness.process.send_signal(number)
        assert harness.finished().status == (3 if number == signal.SIGINT else -number)
    finally:
        harness.end()
    assert [path.name for path in tmp_path.iterdir()] == ["test.sh"]


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"record": {"order": "sync"}}, "record.order is for a [program]"),
        ({"machine": {"ring": "1M"}}, "has no rings"),
        ({"program": {"sources": ["test.sh"]}}, "Remove one of them"),
        ({"case": [{"differs": ["lock"]}]}, "absent from a command"),
        ({"case": [{"parallel": True}]}, "cannot be parallel"),
        ({"command": {"argv": ["./test.sh"], "kernel": "test.sh"}}, "is not Linux"),
        ({"command": {"argv": ["./tset.sh"]}}, "tset.sh"),
        ({"command": {"argv": ["./test.sh"], "env": "A"}}, "NAME=VALUE"),
        ({"command": {"include": ["test.sh"]}}, "command.argv is missing"),
    ],
)
def test_a_wrong_scenario_is_refused_before_anything_boots(tmp_path, tables, words):
    script(tmp_path, ":")
    path = tmp_path / "test.toml"
    path.write_text(tomli_w.dumps({"command": {"argv": ["./test.sh"]}, **tables}))
    assert words in refusal("run", path)


def test_what_needs_hooks_is_refused(race, tmp_path):
    assert "needs a [program]" in refusal("races", race["recording"])
    for option in ("--check=races", "--memory-model=tso", "--strategy=surw"):
        assert "ringprint-cc" in refusal("explore", RACE, option)
    assert "Leave out --parallel" in refusal("replay", race["recording"], "--parallel")
