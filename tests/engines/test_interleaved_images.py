"""Unmodified images on several vCPUs, and what counts as an image's passing on either engine."""

import pytest
from ringprint import load_recording
from ringprint.engines.whole_machine.pins import firmware
from ringprint.qemu.find import find_qemu
from support import ROOT, answer, cli, record, replay, tiny_images

ONE, SEVERAL = {"memory": "64M"}, {"memory": "64M", "cpus": 2}
BOTH = pytest.mark.parametrize("machine", [ONE, SEVERAL], ids=["one vCPU", "two"])


def scenario(folder, machine=SEVERAL, tables=None, **keys):
    return tiny_images.scenario(folder, tables={"machine": machine, **(tables or {})}, **keys)


def printing(folder, machine, text, **options):
    """Of a kernel that prints the text, then "ready", and halts."""
    files = {"kernel": tiny_images.small(), "initrd": text.encode() + b"\0"}
    return scenario(folder, machine, files=files, **{"until": {"serial": "ready"}, **options})


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interleaved")
    return record(scenario(folder), folder / "rec")


def test_an_image_ends_at_its_symbol_and_replays(recorded):
    assert recorded["outcome"]["description"] == "reached finished"
    assert (recorded["context"]["cpus"], recorded["context"]["slice"]) == (2, 1000)
    assert recorded["checkpoints"] > 5
    assert replay(recorded)["fingerprint"] == recorded["fingerprint"]


def test_a_seed_alone_asks_for_a_run_that_repeats(tmp_path):
    path = scenario(tmp_path, ONE, {"record": {"seed": 5, "clock": "2030-01-01"}})
    first, second = (record(path, tmp_path / name, "--cpus", 1) for name in "ab")
    assert first["fingerprint"] == second["fingerprint"]


def test_a_flipped_bit_is_followed_to_the_instruction_that_reads_it(recorded, tmp_path):
    options = "--perturb", "memory:symbol=salt,bit=4", "-o", tmp_path / "bad"
    replayed = replay(recorded, *options, status=1)
    narrowing = replayed["narrowing"]
    assert narrowing["first_differing"]["id"] == replayed["perturbation"]["event"] + 1
    assert narrowing["instruction"]["symbol"].startswith("mix")
    assert narrowing["instruction"]["file"].endswith("ticker.c")
    assert replay(tmp_path / "bad")["fingerprint"] == replayed["fingerprint"]


def test_a_flipped_register_is_caught(recorded):
    replayed = replay(recorded, "--perturb", "registers:register=rbx,bit=3,index=1", status=1)
    assert replayed["narrowing"]["last_matching"]["id"] == replayed["perturbation"]["event"]


def test_a_bit_that_is_overwritten_unread_is_no_match(recorded):
    failed = replay(recorded, "--perturb", "memory:symbol=scratch", status=2)
    assert "never took effect" in failed["error"]["message"]


@pytest.mark.parametrize(
    ("mode", "until", "kind", "status", "words"),
    [
        ("p", None, "exit", 0, "reached its power-off"),
        ("p", {"serial": "never"}, "exit", 1, "shut down before it reached the marker"),
        ("r", {"serial": "never"}, "fault", None, "was reset"),
        ("h", "finished", "deadlock", None, "halted with interrupts off"),
        ("s", "finished", "timeout", None, "did not reach finished within 1 s"),
    ],
)
def test_every_ending_is_named_and_replays(tmp_path, mode, until, kind, status, words):
    limit = {"record": {"timeout": 1 if kind == "timeout" else 60}}
    path = scenario(tmp_path, tables=limit, append=mode, until=until, checkpoint_every=None)
    made = record(path, tmp_path / "rec")
    assert (made["outcome"]["kind"], made["outcome"]["status"]) == (kind, status)
    assert words in made["outcome"]["description"]
    assert replay(made)["outcome"] == made["outcome"]


def test_a_disk_boots_and_is_never_written(tmp_path):
    files = {"disk": tiny_images.disk(), "symbols": tiny_images.sector_symbols()}
    made = record(scenario(tmp_path, files=files, checkpoint_every=None), tmp_path / "rec")
    assert made["output"] == replay(made)["output"] == "hello\n"
    assert (tmp_path / "disk").read_bytes() == tiny_images.disk()


@BOTH
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("[    1.5] Oops: 0002 [#1] PREEMPT SMP\r\n", "oops"),
        ("Kernel panic - not syncing: Attempted to kill init!\r\n", "panic"),
    ],
)
def test_a_kernel_that_failed_does_not_pass_though_it_got_there(tmp_path, machine, line, cause):
    (ran,) = answer("run", printing(tmp_path, machine, f"\n{line}"), status=1)["scenarios"]
    assert (ran["outcome"]["kind"], ran["outcome"]["cause"]) == ("fault", cause)
    assert ran["cases"][0]["verdict"] == "match"


@pytest.mark.parametrize("last_line", ["---[ end Kernel panic", "Rebooting in 1 seconds.."])
def test_a_panic_ends_a_run_on_one_vcpu(tmp_path, last_line):
    text = f"Kernel panic - not syncing: no root\n{last_line}\0"
    files = {"kernel": tiny_images.spinner(), "initrd": text.encode()}
    path = scenario(tmp_path, ONE, files=files, until="serial:still running", checkpoint_every=None)
    recorded = record(path, tmp_path / "rec", "--timeout", 600)
    assert recorded["outcome"]["cause"] == "panic"
    assert recorded["output"].endswith(last_line)


def test_the_end_of_a_long_log_is_shown(tmp_path):
    path = printing(tmp_path, SEVERAL, "a line of the log\n" * 3700 + "what went wrong")
    ran = cli("run", path, "--junit", tmp_path / "results.xml", "-o", tmp_path)
    assert "what went wrong" in ran.stdout
    assert "what went wrong" in (tmp_path / "results.xml").read_text()
    shown = answer("show", tmp_path / "image")
    whole = b"".join(load_recording(tmp_path / "image").output()).decode()
    assert shown["output"] + shown["output_end"] == whole


@pytest.mark.parametrize("marker", ["end Kernel panic", "Unable to mount root"])
def test_a_panic_that_is_the_marker_is_what_was_asked_for(tmp_path, marker):
    text = "\nKernel panic - not syncing: VFS: Unable to mount root fs\n---[ end Kernel panic ]\n"
    answer("run", printing(tmp_path, SEVERAL, text, until={"serial": marker}))


def test_linux_that_shuts_down_without_acpi_is_no_deadlock(tmp_path):
    path = printing(tmp_path, ONE, "\nreboot: System halted\r\n", until={"serial": "never"})
    outcome = record(path, tmp_path / "rec")["outcome"]
    assert (outcome["kind"], outcome["status"]) == ("exit", 1)


@BOTH
def test_an_image_is_held_to_what_it_prints(tmp_path, machine):
    expect = {"output_contains": ["TEST rc=0\n", "TEST"], "output_lacks": ["rc=1\n", "FAIL"]}
    path = printing(tmp_path, machine, "TEST rc=1\r\n", tables={"expect": expect})
    (ran,) = answer("run", path, status=1)["scenarios"]
    assert [check["passed"] for check in ran["expectations"]] == [True, False, True, False, True]


def test_a_stored_recording_still_replays():
    """It holds the plugin's rules and the player's steps fixed. New ones need a key."""
    path = ROOT / "tests" / "engines" / "stored" / "racers"
    pinned, qemu = load_recording(path).context, find_qemu()
    if (pinned.qemu, pinned.firmware) != (qemu.version, firmware(qemu, has_kernel=True)):
        assert "record again" in replay(path, status=3)["error"]["message"]
        pytest.skip(f"it was recorded with QEMU {pinned.qemu} and that QEMU's firmware")
    assert replay(path)["output"] == "booted\ndone"
