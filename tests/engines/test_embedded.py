"""A second kernel that embeds the recorder: images/relay, built by ringprint and by hand."""

import json
import shutil
import struct

import pytest
import ringprint
from ringprint import recorder_folder
from ringprint.build import toolchain
from ringprint.recording import layout
from support import ROOT, answer, cli, record, refusal, replay, second_verifier, write
from support.forging import edit_manifest
from support.processes import first_line_of
from support.samples import golden

RELAY = ROOT / "images" / "relay"
FAULTY = ROOT / "tests" / "programs" / "faulty_workload.c"
SCRIPT = (RELAY / "kernel.ld").read_text()


def image(folder, rest="", **keys):
    table = "".join(f"{key} = {json.dumps(value, default=str)}\n" for key, value in keys.items())
    return write(folder / "image.toml", f"[image]\n{table}{rest}")


def source_line(place):
    return (ROOT / "scenarios" / place["file"]).read_text().splitlines()[place["line"] - 1]


def compiled(source, recorder):
    flags = ["-O2", "-g", "-ffreestanding", "-mgeneral-regs-only", "-fno-optimize-sibling-calls"]
    flags += ["-Qunused-arguments", f"-I{recorder}", f"-I{RELAY}", "-c", str(source), "-o", "-"]
    return f"{source.stem}.o", toolchain.clang([*toolchain.freestanding_flags(), *flags])


@pytest.fixture(scope="module")
def objects():
    """The faulty workload's kernel, compiled as a build system of its own would."""
    own = [RELAY / "boot.S", RELAY / "machine.c", RELAY / "tasks.c", FAULTY]
    sources = [*own, *recorder_folder().glob("*.c")]
    return dict(toolchain.in_parallel(lambda path: compiled(path, recorder_folder()), sources))


@pytest.fixture(scope="module")
def kernel(objects, tmp_path_factory):
    path = tmp_path_factory.mktemp("kernel") / "kernel.elf"
    path.write_bytes(toolchain.link(objects.items(), SCRIPT))
    return path


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return record("relay", tmp_path_factory.mktemp("relay") / "rec")


def test_the_four_cases_pass_on_four_cpus():
    (scenario,) = answer("run", "relay")["scenarios"]
    assert (scenario["context"]["cpus"], scenario["context"]["image"]["machine"]) == (4, "pc")
    assert scenario["lock_events"] == 8000
    assert scenario["handoffs"] > 0
    differs = [case["differs"] for case in scenario["cases"]]
    assert differs == [[], ["event"], ["lock"], ["syscall"]]


@pytest.mark.parametrize("transport", ["shared", "qmp", "serial"])
def test_rings_that_fill_replay_on_each_transport(transport, tmp_path):
    options = {"transport": transport, "ring": "16K", "append": "transfers=6"}
    made = ringprint.record("relay", tmp_path / "rec", **options)
    assert made.lock_events == 8 * 6 * 4
    for mode in ([], ["--parallel"]):
        assert replay(made.path, *mode)["stderr"] == made.stderr


def test_each_recording_is_a_run_of_its_own(recorded, tmp_path):
    other = record("relay", tmp_path / "rec")
    assert other["stderr"] != recorded["stderr"]  # the balances
    assert (
        answer("diff", recorded["recording"], tmp_path / "rec", status=1)["context_changes"] == []
    )


@pytest.mark.parametrize(
    ("perturbation", "component", "line"),
    [
        ("lock-address", "lock", "lock(self, &locks["),
        ("syscall-result:syscall=yield", "syscall", "yield(self);"),
        ("registers", "registers", "entropy(self);"),
        ("memory:symbol=balances,bit=7", "memory", "entropy(self);"),
        ("io", "io", "print(self, RP_CHANNEL_STDERR"),
        ("context-switch", "context", "{"),
    ],
)
def test_a_planted_fault_is_traced_to_its_line(recorded, perturbation, component, line, tmp_path):
    replayed = replay(recorded, "--perturb", perturbation, "-o", tmp_path / "bad", status=1)
    first = replayed["first_divergence"]
    assert first["field"].startswith(component)
    assert line in source_line(first)
    compared = answer("diff", recorded["recording"], tmp_path / "bad", status=1)
    assert compared["first_divergence"] == first


def test_a_fault_that_the_kernel_does_not_plant_is_no_match(recorded):
    message = refusal("replay", recorded["recording"], "--perturb", "context-switch:what=thread")
    assert "has to plant it itself" in message


def test_a_kernel_from_another_build_replays_from_the_recording_alone(kernel, tmp_path):
    shutil.copy(kernel, tmp_path / "kernel")
    (tmp_path / "initrd").write_bytes(b"\x2a")
    append = "a,b,,c -S 'quoted' $(no) last=7"  # one word to QEMU, and none of its options
    made = record(image(tmp_path, kernel="kernel", initrd="initrd", append=append), tmp_path / "r")
    assert made["output"] == "initrd 42, last 7\n"
    for name in ("kernel", "initrd", "image.toml"):
        (tmp_path / name).unlink()
    assert replay(made)["output"] == made["output"]
    held = {path.name for path in (tmp_path / "r").iterdir() if path.is_file()}
    assert held == {"image.kernel", "image.initrd", "scenario.toml", "manifest.json"}
    assert f"{FAULTY.name}:" in cli("show", tmp_path / "r", "--events").stdout


def test_the_command_that_build_gives_loads_a_module_from_any_folder(kernel, tmp_path):
    (tmp_path / "initrd").write_bytes(b"\x2a")
    scenario = image(tmp_path, kernel=kernel, initrd="initrd", append="last=7")
    command = answer("build", scenario, "-o", tmp_path / "a, b")["command"]
    assert first_line_of(command) == b"so far, so good\n"


@pytest.mark.parametrize("machine", ["q35", "microvm"])
def test_the_other_machines_boot(kernel, machine, tmp_path):
    replay(record(image(tmp_path, kernel=kernel, machine=machine), tmp_path / "rec"))


def test_diff_names_what_changed_in_the_image(kernel, tmp_path):
    for last in "12":
        record(image(tmp_path, kernel=kernel, append=f"last={last}"), tmp_path / last)
    changes = answer("diff", tmp_path / "1", tmp_path / "2", status=1)["context_changes"]
    assert changes == [{"key": "image.append", "recorded": "last=1", "replayed": "last=2"}]


def test_an_input_that_bypasses_the_recorder_is_caught(kernel, tmp_path):
    made = record(image(tmp_path, kernel=kernel, append="mistake=1"), tmp_path / "rec")
    replayed = replay(made, status=1)
    assert replayed["differs"] == ["memory"]
    assert "the first event after the read" in source_line(replayed["first_divergence"])
    assert "rp_input" in replayed["advice"]


@pytest.mark.parametrize(
    ("mistake", "timeout", "words"),
    [
        (2, 3, ["did not reach its end within 3 s", "so far, so good"]),
        (3, 60, ["panicked: a fault at 0x", "so far, so good"]),
        (4, 60, ["triple fault", "so far, so good"]),
        (5, 60, ["Leave the second serial port"]),
        (6, 60, ["no outcome"]),
        (7, 60, ["lack entries"]),
    ],
)
def test_a_kernel_that_goes_wrong_gives_no_answer(kernel, mistake, timeout, words, tmp_path):
    scenario = image(tmp_path, kernel=kernel, append=f"mistake={mistake}")
    options = ("--cpus", 1, "--timeout", timeout)
    message = refusal("record", scenario, "-o", tmp_path / "rec", *options, status=3)
    assert all(word in message for word in words), message
    assert list(tmp_path.iterdir()) == [scenario]


def test_a_kernel_that_never_speaks_gives_no_answer(kernel, tmp_path):
    magic, flags, start = 0x1BADB002, 1 << 16, 1 << 20
    header = (magic, flags, -(magic + flags) % (1 << 32), start, start, 0, 0, start + 32)
    (tmp_path / "halts").write_bytes(struct.pack("<8I", *header) + b"\xfa\xf4".ljust(64))
    scenario = image(tmp_path, kernel="halts", symbols=kernel)
    message = refusal("record", scenario, "-o", tmp_path / "rec", "--timeout", 0.5, status=3)
    assert "said nothing in 0.5 s" in message


def test_a_stripped_kernel_needs_its_symbols(objects, kernel, tmp_path):
    (tmp_path / "stripped").write_bytes(toolchain.link(objects.items(), SCRIPT, ["--strip-all"]))
    message = refusal("record", image(tmp_path, kernel="stripped"), "-o", tmp_path / "rec")
    assert "embeds the recorder, but it is stripped" in message
    made = record(image(tmp_path, kernel="stripped", symbols=kernel), tmp_path / "rec")
    assert made["outcome"]["file"].endswith(FAULTY.name)
    replay(made)


def test_a_recorder_of_another_version_is_refused(objects, tmp_path):
    recorder = shutil.copytree(recorder_folder(), tmp_path / "recorder")
    text = (recorder / "layout.h").read_text()
    (recorder / "layout.h").write_text(text.replace("LAYOUT_VERSION ", "LAYOUT_VERSION 700 + "))
    changed = objects | dict([compiled(recorder / "run.c", recorder)])
    (tmp_path / "kernel").write_bytes(toolchain.link(changed.items(), SCRIPT))
    message = refusal("record", image(tmp_path, kernel="kernel"), "-o", tmp_path / "rec")
    assert "a recorder of layout version 70" in message


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (lambda elf: b"hello\n" * 200, "is not a kernel"),
        (lambda elf: b"", "it is empty"),
        (lambda elf: golden().program, "but no kernel"),
        (lambda elf: elf[:-500], "a damaged ELF file"),
        (lambda elf: elf.replace(multiboot(1 << 16), multiboot(0)), "Set bit 16"),
    ],
)
def test_a_file_that_cannot_boot_is_refused(kernel, contents, words, tmp_path):
    (tmp_path / "file").write_bytes(contents(kernel.read_bytes()))
    assert words in refusal("record", image(tmp_path, kernel="file"), "-o", tmp_path / "rec")


def multiboot(flags):
    return struct.pack("<3I", 0x1BADB002, flags, -(0x1BADB002 + flags) % (1 << 32))


@pytest.mark.parametrize(
    ("rest", "options", "words"),
    [
        ('[program]\nsources = ["image.toml"]', [], "takes the place of [program]"),
        ('sources = ["a.c"]', [], "not both"),
        ('cflags = ["-O2"]', [], "nothing is built"),
        ('initrd = "absent"', [], "image.initrd names 'absent'"),
        ('append = "two\\nlines"', [], "one line"),
        ('machine = "pc,accel=kvm"', [], "pc, q35, microvm"),
        ('until = "done"', [], "image.until does not apply"),
        ('disk = "image.toml"', [], "image.disk does not apply"),
        ('symbols = "image.toml"', [], "image.symbols"),
        ('[record]\norder = "memory"', [], "record.order is for a [program]"),
        ("[policy]", [], "policy is for a [program]"),
        ("", ["--scheduler", "seeded"], "record.scheduler is for a [program]"),
        ("", ["--clock", "2030-01-01"], "record.clock does not apply"),
        ("", ["--file", __file__], "no files to open"),
        ("", ["--", "argument"], "no option 'args' for an image"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(kernel, rest, options, words, tmp_path):
    scenario = image(tmp_path, rest, kernel=kernel)
    assert words in refusal("record", scenario, "-o", tmp_path / "rec", *options)


@pytest.mark.parametrize("command", ["explore", "races", "recheck"])
def test_commands_that_need_our_kernel_refuse(recorded, command, tmp_path):
    arguments = {
        "explore": ["relay", "-o", tmp_path / "out"],
        "recheck": [recorded["recording"], "--against", write(tmp_path / "p.toml", "[policy]")],
    }.get(command, [recorded["recording"]])
    why = "cannot search an [image] that embeds" if command == "explore" else "needs a [program]"
    assert f"`ringprint {command}` {why}" in refusal(command, *arguments)


def test_evidence_holds_and_covers_the_kernel(recorded, tmp_path):
    path = shutil.copytree(recorded["recording"], tmp_path / "rec")
    assert second_verifier.fingerprint(path) == recorded["fingerprint"]
    answer("keygen", tmp_path / "me")
    answer("sign", path, "--key", tmp_path / "me.key")
    assert answer("verify", path, "--key", tmp_path / "me.pub")["checks"]["signature"] == "passed"
    taken = next(each for each in ringprint.load_recording(path).events() if each.name == "lock")
    place = ("--component", "lock", "--cpu", taken.cpu, "--event", taken.id)
    answer("prove", path, *place, "-o", tmp_path / "proof")
    answer("verify", tmp_path / "proof", "--expect", recorded["fingerprint"])
    (path / "image.kernel").write_bytes((path / "image.kernel").read_bytes()[::-1])
    assert "image.kernel" in refusal("verify", path, status=20)


def test_a_replayer_signs_only_for_an_image_of_its_own(kernel, tmp_path):
    (tmp_path / "initrd").write_bytes(b"1")
    keys = {"kernel": kernel, "initrd": "initrd", "append": "last=1"}
    path = record(image(tmp_path, **keys), tmp_path / "rec")["recording"]
    answer("keygen", tmp_path / "me")
    signing = ("replay", path, "--sign", tmp_path / "me.key")
    assert "Add --image" in refusal(*signing, status=3)
    (tmp_path / "other").write_bytes(kernel.read_bytes() + b"\0")
    for key in keys:
        own = image(tmp_path, **{**keys, key: "other"})
        assert f"differs from yours in: {key}." in refusal(*signing, "--image", own, status=3)
    assert not (tmp_path / "rec" / "receipts").exists()
    answer(*signing, "--image", image(tmp_path, **keys))
    receipts = answer("verify", path, "--key", tmp_path / "me.pub")["receipts"]
    assert [receipt["role"] for receipt in receipts] == ["replayer"]


@pytest.mark.parametrize(
    "edit",
    [
        {"machine": "pc,dumpdtb=written"},
        {"append": "a\0b"},
        {"parts": ["kernel", "../outside"]},
        {"parts": []},
    ],
    ids=str,
)
def test_a_manifest_cannot_steer_qemu(recorded, edit, tmp_path):
    path = shutil.copytree(recorded["recording"], tmp_path / "rec")
    edit_manifest(path, lambda body: body["context"]["image"].update(edit))
    assert "context.image" in refusal("replay", path, status=20)


def test_sources_build_the_same_kernel_anywhere_and_follow_an_edit(recorded, tmp_path):
    shutil.copytree(RELAY, tmp_path / "images" / "relay")
    scenario = write(tmp_path / "elsewhere" / "s.toml", (ROOT / "scenarios/relay.toml").read_text())
    original = ringprint.load_recording(recorded["recording"]).kernel

    def built():
        command = answer("build", scenario, "-o", tmp_path / "out", "--force")["command"]
        assert command[command.index("-kernel") + 1] == str(tmp_path / "out" / "kernel.elf")
        return (tmp_path / "out" / "kernel.elf").read_bytes()

    header = tmp_path / "images" / "relay" / "relay.h"
    header.write_text(header.read_text().replace("MAX_TASKS 16", "MAX_TASKS 15"))
    assert built() != original
    shutil.copy(RELAY / "relay.h", header)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RINGPRINT_CACHE", str(tmp_path / "empty"))
        assert built() == original


def test_the_numbers_of_log_h_are_the_harness_s():
    tables = {
        "CALL": (layout.Syscall, "WRITE READ CLOCK ENTROPY SPAWN SLEEP YIELD OUTCOME"),
        "OPERATION": (layout.Sync, "LOCK READ_LOCK UNLOCK WAIT SIGNAL"),
        "REASON": (layout.Reason, " ".join(layout.Reason.__members__)),
        "OUTCOME": (layout.OutcomeKind, "EXIT ASSERT FAULT DEADLOCK TIMEOUT"),
    }
    source = '#include "log.h"\n' + "".join(
        f'_Static_assert(RP_{prefix}_{name} == {table[name].value}, "{name}");\n'
        for prefix, (table, names) in tables.items()
        for name in names.split()
    )
    flags = [*toolchain.freestanding_flags(), "-ffreestanding", "-xc", "-c", "-", "-o", "-"]
    assert toolchain.clang(flags, cwd=recorder_folder(), stdin=source.encode())
