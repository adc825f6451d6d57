"""Images that know nothing of ringprint, under QEMU's own record and replay."""

import io
import shutil
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from ringprint.elf.kernel_symbols import KernelSymbols
from ringprint.scenario import find_scenarios
from support import ROOT, answer, cli, record, refusal, replay, second_verifier, tiny_images
from support.forging import edit_manifest
from support.tiny_images import scenario

SOURCE = ROOT / "tests" / "programs" / "images" / "ticker.c"
ABSENT = ("event", "syscall", "lock", "context")


def address_of(name):
    table = ELFFile(io.BytesIO(tiny_images.ticker())).get_section_by_name(".symtab")
    return table.get_symbol_by_name(name)[0]["st_value"]


def reseal(original, folder, change):
    """A copy whose manifest is whole, and says something else."""
    copy = shutil.copytree(original["recording"], folder / "edited")
    edit_manifest(copy, change)
    return copy


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ticker")
    return record(scenario(folder), folder / "rec")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("ringprint.engines.qemu_log.replayer._PATIENCE", 100)


def test_a_replay_matches_at_every_checkpoint(recorded, tmp_path):
    assert (recorded["outcome"]["kind"], recorded["outcome"]["status"]) == ("exit", 0)
    assert recorded["output"] == "ticker\n" + "." * 3 + "\n"
    replayed = replay(recorded, "-o", tmp_path / "again")
    for key in ("fingerprint", "events", "outcome", "output"):
        assert replayed[key] == recorded[key]
    assert replayed["coverage"]["covers"] == ["checkpoints"]
    assert answer("diff", recorded["recording"], tmp_path / "again")["verdict"] == "match"
    listed = answer("show", tmp_path / "again", "--events")["event_list"]
    assert len(listed) == recorded["events"] > 3
    assert listed[-1]["symbol"] == "finished"


def test_what_it_cannot_have_is_absent(recorded):
    assert recorded["state"] is None
    assert tuple(name for name, digest in recorded["components"].items() if not digest) == ABSENT
    assert cli("show", recorded["recording"]).stdout.count("absent") == 5


def test_the_documents_give_the_same_fingerprint(recorded):
    assert second_verifier.fingerprint(Path(recorded["recording"])) == recorded["fingerprint"]


def test_checkpoints_among_interrupts_raise_no_false_alarm(tmp_path):
    """Wherever the ticker enters a handler, an instruction count stands for two states."""
    made = record(scenario(tmp_path, checkpoint_every=1), tmp_path / "rec")
    replay(made)


@pytest.mark.parametrize("module", [{}, {"initrd": b" and a module\0"}], ids=["alone", "module"])
def test_none_of_qemus_heap_reaches_a_small_multiboot_kernel(module, tmp_path):
    path = scenario(tmp_path, files={"kernel": tiny_images.small(), **module}, append="words")
    made = record(path, tmp_path / "rec")
    assert made["output"] == "kernel words" + " and a module" * len(module) + "\nready\n"
    for _ in range(3):
        replay(made)
    planted = replay(made, "--perturb", "memory:symbol=table", status=1)
    assert planted["narrowing"]["instruction"]["symbol"].startswith("kernel+")


@pytest.mark.parametrize(
    ("until", "reached", "output"),
    [
        ("start", "start", ""),
        ("ready", "the marker 'ready'", "kernel \nready"),
        ("ready\n", "the marker 'ready\\n'", "kernel \nready\n"),
    ],
)
def test_until_is_a_symbol_if_there_is_one_and_else_a_marker(until, reached, output, tmp_path):
    path = scenario(tmp_path, files={"kernel": tiny_images.small()}, until=until)
    (ran,) = answer("run", path)["scenarios"]
    assert (ran["outcome"]["description"], ran["output"]) == (f"reached {reached}", output)


@pytest.mark.parametrize(("start", "words"), [(b"", "55 AA"), (b"QFI\xfb", "qemu-img convert")])
def test_a_disk_that_cannot_boot_is_refused(start, words, tmp_path):
    path = scenario(tmp_path, files={"disk": start + bytes(4096)}, until="DONE")
    assert words in refusal("record", path, "-o", tmp_path / "rec")


def test_a_flipped_bit_is_followed_to_the_instruction_that_reads_it(recorded, tmp_path):
    options = ("--perturb", "memory:symbol=salt,bit=4", "-o", tmp_path / "bad")
    replayed = replay(recorded, *options, status=1)
    narrowing, planted = replayed["narrowing"], replayed["perturbation"]["event"]
    assert "memory" in replayed["differs"]
    assert narrowing["last_matching"]["id"] == planted
    assert narrowing["first_differing"]["id"] == replayed["first_divergence"]["id"] == planted + 1
    names = {name for page in narrowing["changes"]["memory"] for name in page["symbols"]}
    assert {"salt", "sum"} <= names

    instruction = narrowing["instruction"]
    assert "+ salt" in SOURCE.read_text().splitlines()[instruction["line"] - 1]
    assert 0 <= instruction["instructions"] - narrowing["last_matching"]["instructions"] < 1000
    assert instruction["changes"]["registers"]
    assert not instruction["changes"]["memory"]

    difference = answer("diff", recorded["recording"], tmp_path / "bad", status=1)
    assert difference["narrowing"] == {**narrowing, "instruction": None}
    shown = cli("diff", recorded["recording"], tmp_path / "bad").stdout
    assert f"First divergence at checkpoint {planted + 1}" in shown
    assert "salt" in shown


def test_a_flipped_register_is_caught(recorded):
    """The ticker counts its rounds in rbx."""
    narrowing = replay(recorded, "--perturb", "registers:index=1", status=1)["narrowing"]
    assert narrowing["instruction"]["symbol"].startswith(("kernel+", "on_"))


def test_a_bit_that_nothing_reads_differs_in_its_page_alone(recorded, tmp_path):
    replayed = replay(recorded, "--perturb", "memory:symbol=unread", "-o", tmp_path / "r", status=1)
    assert replay(tmp_path / "r")["fingerprint"] == replayed["fingerprint"]
    assert replayed["differs"] == ["memory"]
    (page,) = replayed["narrowing"]["changes"]["memory"]
    assert int(page["what"], 16) == address_of("unread") & ~0xFFF
    assert replayed["narrowing"]["instruction"] is None


def test_a_bit_that_is_overwritten_unread_is_no_match(recorded, tmp_path):
    options = ("--perturb", "memory:symbol=scratch,address=3", "-o", tmp_path / "kept")
    assert "never took effect" in refusal("replay", recorded["recording"], *options)
    assert not list(tmp_path.iterdir())


def test_a_replay_that_leaves_the_log_is_reported_as_stalled(recorded, tmp_path, impatient):
    def other_command_line(manifest):
        manifest["context"]["image"]["append"] = "a longer one"

    replayed = replay(reseal(recorded, tmp_path, other_command_line), status=1)
    assert replayed["outcome"]["kind"] == "stalled"
    assert replayed["events"] < recorded["events"]


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        (lambda context: context.update(qemu="6.2.0"), 3, "recorded with QEMU 6.2.0"),
        (lambda context: context["firmware"].update({"pvh.bin": "0" * 64}), 3, "pvh.bin changed"),
        (lambda context: context["firmware"].update({"../x": "0" * 64}), 20, "firmware"),
        (lambda context: context.update(cpus=2), 20, "one CPU"),
    ],
)
def test_pins_are_checked_before_booting(recorded, change, status, words, tmp_path):
    edited = reseal(recorded, tmp_path, lambda manifest: change(manifest["context"]))
    assert words in refusal("replay", edited, status=status)


def test_a_changed_input_is_named(recorded, tmp_path):
    copy = shutil.copytree(recorded["recording"], tmp_path / "copy")
    (copy / "image.kernel").write_bytes(tiny_images.ticker()[:-1] + b"\xff")
    assert "image.kernel: its hash" in refusal("replay", copy, status=20)


def test_receipts_and_proofs(recorded, tmp_path):
    copy, proof = shutil.copytree(recorded["recording"], tmp_path / "copy"), tmp_path / "proof"
    alice, bob = (answer("keygen", tmp_path / name) for name in ("alice", "bob"))
    answer("sign", copy, "--key", alice["private"])
    replay(copy, "--sign", bob["private"])
    answer("verify", copy, "--key", alice["public"], "--key", bob["public"])

    asked = ("prove", copy, "--cpu", 0, "--event", recorded["events"] - 1, "-o", proof, "--force")
    for component in ("memory", "registers"):
        answer(*asked, "--component", component)
        proven = answer("verify", proof, "--expect", recorded["fingerprint"])["event"]
    assert proven["entries"][0]["registers.rip"] == hex(address_of("finished"))
    assert "absent" in refusal(*asked, "--component", "lock")


@pytest.mark.parametrize("afterwards", ["resets", "powers off", "idles"])
def test_a_marker_ends_the_run_whatever_follows(afterwards, tmp_path):
    keys = {"until": "all done", "append": afterwards[0], "checkpoint_every": None}
    (ran,) = answer("run", scenario(tmp_path, **keys))["scenarios"]
    assert ran["output"].endswith(".\nall done")


@pytest.mark.parametrize(
    ("append", "timeout", "kind", "words"),
    [("h", 60, "deadlock", "halted with interrupts off"), ("s", 0.2, "timeout", "within 0.2 s")],
)
def test_an_image_that_never_gets_there_says_so_and_replays(append, timeout, kind, words, tmp_path):
    path = scenario(tmp_path, append=append, checkpoint_every=None)
    (ran,) = answer("run", path, "--timeout", timeout, status=1)["scenarios"]
    assert ran["outcome"]["kind"] == kind
    assert words in ran["outcome"]["description"]
    assert ran["cases"][0]["verdict"] == "match"


def test_a_small_kernel_that_resets_ends_there_and_replays(tmp_path):
    """Booting it again would bring back bytes of QEMU's heap, which differ in every run."""
    path = scenario(tmp_path, files={"kernel": tiny_images.triple_fault()})
    (ran,) = answer("run", path, status=1)["scenarios"]
    assert (ran["outcome"]["kind"], ran["output"]) == ("fault", "!")
    assert "was reset" in ran["outcome"]["description"]
    assert ran["cases"][0]["verdict"] == "match"


def test_a_long_sleep_is_no_stall(tmp_path, impatient):
    """The ticker idles with its timer masked, so the log goes on and the count does not."""
    path = scenario(tmp_path, append="i", until="never written", checkpoint_every=None)
    replay(record(path, tmp_path / "rec", "--timeout", 1))


def test_a_disk_boots_and_is_never_written(tmp_path):
    files = {"disk": tiny_images.disk(), "symbols": tiny_images.sector_symbols()}
    made = record(scenario(tmp_path, files=files, checkpoint_every=None), tmp_path / "rec")
    assert made["output"] == replay(made)["output"] == "hello\n"
    assert (tmp_path / "disk").read_bytes() == tiny_images.disk()


def test_a_disk_is_never_taken_for_another_format(tmp_path):
    disk = b"QFI\xfb\0\0\0\3" + tiny_images.disk()[8:]  # which QEMU would refuse as qcow2
    files = {"kernel": tiny_images.ticker(), "disk": disk}
    made = record(scenario(tmp_path, files=files, until={"serial": "ticker"}), tmp_path / "rec")
    assert made["output"] == "ticker"


def test_a_stripped_kernel_takes_its_symbols_from_a_system_map(tmp_path):
    files = {"kernel": tiny_images.ticker(stripped=True)}
    message = refusal("record", scenario(tmp_path, files=files), "-o", tmp_path / "rec")
    assert "stripped" in message
    assert "System.map" in message
    files["symbols"] = f"{address_of('kernel'):08x} T kernel\n".encode()
    made = record(scenario(tmp_path, files=files, until="kernel"), tmp_path / "rec")
    assert (made["outcome"]["description"], made["output"]) == ("reached kernel", "")


def test_a_system_map_of_linux_names_physical_pages():
    symbols = KernelSymbols(
        b"0000000000000000 A fixed_percpu_data\n"
        b"ffffffff81000000 T _text\nffffffff81001010 t early\nffffffff81003000 B _end\n"
    )
    assert symbols.physical(*symbols.addresses("early")) == 0x1001010
    assert symbols.names_in(0x1001000, 4096) == ["_text+0x1000", "early"]
    assert symbols.names_in(0x2000000, 4096) == []
    assert symbols.name(0x401000) is None


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"files": {"kernel": b"no kernel"}}, "not a kernel"),
        ({"until": None}, "image.until is missing"),
        ({"until": "finishd"}, "the nearest is 'finished'"),
        ({"until": {"line": "x"}}, 'serial = "TEXT"'),
        ({"machine": "q35"}, "runs on pc"),
        ({"tables": {"machine": {"cpus": 2}}, "machine": "microvm"}, '"pc" or "q35"'),
        ({"tables": {"case": [{"same": ["lock"]}]}}, "lock, which is absent"),
        ({"tables": {"case": [{"differs": ["event"]}]}}, "event, which is absent"),
    ],
)
def test_a_wrong_scenario_is_refused_before_recording(keys, words, tmp_path):
    assert words in refusal("record", scenario(tmp_path, **keys), "-o", tmp_path / "rec")
    assert not (tmp_path / "rec").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--parallel"], "one vCPU"),
        (["--perturb", "io"], "takes memory and registers"),
        (["--perturb", "memory:index=9999"], "eligible checkpoints"),
        (["--perturb", "memory:address=0x4000000"], "no memory at"),
        (["--perturb", "registers:register=r12"], "0 eligible"),
    ],
)
def test_what_a_replay_cannot_do_is_refused(recorded, options, words):
    assert words in refusal("replay", recorded["recording"], *options)


def test_linux_says_how_to_make_its_image(tmp_path):
    folder = tmp_path / "scenarios"
    shutil.copytree(ROOT / "scenarios", folder)
    assert "make linux-image" in refusal("run", folder / "linux.toml")
    found = [path.stem for path in find_scenarios(folder)]
    assert "linux" not in found
    assert "bank" in found


def test_build_gives_a_command_that_boots(tmp_path):
    command = answer("build", scenario(tmp_path), "-o", tmp_path / "out")["command"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
        try:
            assert qemu.stdout.readline() == b"ticker\n"
        finally:
            qemu.kill()


def test_the_guests_clock_runs_as_under_plain_qemu(tmp_path):
    files = {"kernel": tiny_images.stopwatch()}
    path = scenario(tmp_path, files=files, until={"serial": "!"}, checkpoint_every=None)
    made = record(path, tmp_path / "rec")
    command = answer("build", path, "-o", tmp_path / "out")["command"]
    plain = [word.partition(",rr=")[0] for word in command]
    with subprocess.Popen(plain, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
        try:
            laps = [qemu.stdout.readline().decode() for _ in range(8)]
        finally:
            qemu.kill()
    assert made["checkpoints"] > 3
    assert made["output"] == "".join(laps) + "!"
    assert replay(made)["output"] == made["output"]
