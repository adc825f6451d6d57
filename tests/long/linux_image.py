"""Debian's kernel, unmodified. `make test-linux` runs these, and RUNS=20 repeats them more."""

import os
import random
import shutil

import pytest
from ringprint import load_recording, load_scenario
from ringprint import record as record_scenario
from ringprint.recording import checkpoints
from ringprint.recording.contents import PAGE
from support import ROOT, answer, record, replay, tiny_images
from support.manual import follow

RUNS = range(int(os.environ.get("RUNS", "2")))
LINUX, BOOTED = ROOT / "build" / "linux", {"kernel": "vmlinuz", "initrd": "initrd"}
FIRST_MEGABYTE = 256  # in pages. Part of it is read-only


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return record("linux", tmp_path_factory.mktemp("linux") / "rec")


@pytest.mark.parametrize("run", RUNS)
def test_a_boot_replays(run, tmp_path):
    made = record("linux", tmp_path / "rec")
    assert "worker 4" in made["output"]
    assert made["outcome"]["kind"] == "exit"
    assert made["events"] >= 20
    assert replay(made)["fingerprint"] == made["fingerprint"]


@pytest.mark.parametrize("run", RUNS)
def test_a_flipped_bit_is_caught_at_the_next_checkpoint(recorded, run, monkeypatch):
    """In a page that the guest has just written and, in every other run, is about to write."""
    # Only to save time: the bundled scenario's test goes on down to the instruction.
    monkeypatch.setattr(
        "ringprint.engines.qemu_log.engine.first_instruction", lambda *_, **__: None
    )
    recording, choice = load_recording(recorded["recording"]), random.Random(run)
    listed = answer("show", recording.path, "--events")["event_list"][:-1]
    eligible = range(next(each["id"] for each in listed if each["symbol"]), len(listed))
    for _ in range(20):
        at = choice.choice(eligible)
        pages = checkpoints.changed_pages(recording, at).keys() - range(FIRST_MEGABYTE)
        later = checkpoints.changed_pages(recording, at + 1).keys()
        page = choice.choice(sorted((pages & later if run % 2 else pages - later) or pages))
        keys = f"address={page * PAGE + choice.randrange(PAGE)},bit={choice.randrange(8)}"
        perturb = f"memory:index={eligible.index(at)},{keys}"
        replayed = replay(recorded, "--perturb", perturb, status=None)
        if "never took effect" not in replayed.get("error", {}).get("message", ""):
            break
        print(f"{perturb} was overwritten unread, so it was not in use")
    assert replayed["exit_code"] == 1, replayed
    narrowing = replayed["narrowing"]
    print(perturb, narrowing["changes"]["pages"], "pages;", replayed["outcome"]["kind"])
    assert (narrowing["last_matching"]["id"], narrowing["first_differing"]["id"]) == (at, at + 1)


def test_the_bundled_scenario_names_what_reads_the_flipped_variable():
    (ran,) = answer("run", "linux")["scenarios"]
    narrowing = ran["cases"][1]["narrowing"]
    assert narrowing["instruction"]["symbol"].startswith("alloc_pid")


def test_a_reader_can_follow_the_guide(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(LINUX, tmp_path / "linux"))
    assert follow("docs/image-ci.md")


def test_a_symbol_ends_the_boot(tmp_path):
    scenario = load_scenario("linux").with_options(until="rest_init")
    made = record_scenario(scenario, tmp_path / "rec")
    assert made.outcome.description == "reached rest_init"
    replay(made.path)


def test_a_busy_shell_is_not_taken_for_a_lockup(tmp_path):
    """Linux panics if a CPU is busy for 20 s of its own time, and this loop takes less."""
    loop = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"
    steps = f"busybox mount -t proc proc /proc; {loop}; busybox cat /proc/uptime; echo looped"
    options = "console=ttyS0 nokaslr quiet softlockup_panic=1 rdinit=/bin/busybox"
    files = {name: LINUX.joinpath(file).read_bytes() for name, file in BOOTED.items()}
    keys = {"until": {"serial": "looped\r\n"}, "checkpoint_every": None}
    path = tiny_images.scenario(
        tmp_path,
        files=files,
        append=f'{options} -- sh -c "{steps}; busybox sleep 1000"',
        tables={"machine": {"memory": "128M"}, "record": {"timeout": "5m"}},
        **keys,
    )
    made = record(path, tmp_path / "rec")
    assert made["outcome"]["kind"] == "exit", made["output"]
    uptime_s, idle_s = map(float, made["output"].splitlines()[-2].split())
    last = answer("show", made["recording"], "--checkpoints")["checkpoint_list"][-1]
    assert 0 < uptime_s - idle_s < last["instructions"] * 32e-9
    replay(made)
