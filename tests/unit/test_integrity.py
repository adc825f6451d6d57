"""Damaged and hostile recordings are refused, with the right status and a reason."""

import json
import os
import resource
import struct
import subprocess

import pytest
import zstandard
from ringprint.base.errors import BadEvidence
from ringprint.recording import Manifest, open_recording
from support import COMMAND, DEADLINE_S, answer
from support.forging import DAMAGE, edit_manifest, flipped, replace_file
from support.samples import GOLDENS, copy_of, golden

STREAM = "streams/event.0"


@pytest.fixture
def path(tmp_path):
    return copy_of(golden(), tmp_path / "rec")


def files_of(path):
    return [path / name for name in ("manifest.json", *golden().manifest.files)]


def refuse(path, status=20):
    verified = answer("verify", path, status=status)
    assert status != 20 or verified["checks"]["integrity"] == "failed"
    assert answer("replay", path, status=status)["error"] == verified["error"]
    return verified["error"]["message"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_is_found_and_named(path, damage):
    for file in files_of(path):
        data = file.read_bytes()
        file.write_bytes(DAMAGE[damage](data))
        assert file.name in refuse(path)
        file.write_bytes(data)
    answer("verify", path)


def test_a_file_managers_litter_is_no_damage(path):
    for folder in (path, path / "streams", path / "receipts"):
        (folder / ".DS_Store").write_bytes(b"\0")
    answer("verify", path, "--key", GOLDENS / "recorder.pub")


def test_deleting_any_file_is_found(path, tmp_path):
    for file in [*files_of(path), path / "streams", path / "sources"]:
        file.rename(tmp_path / "aside")
        refuse(path, 3 if file.name == "manifest.json" else 20)
        (tmp_path / "aside").rename(file)


def test_swapping_files_is_found(path):
    files = files_of(path)
    for one, other in zip(files, files[1:] + files[:1], strict=True):
        first, second = one.read_bytes(), other.read_bytes()
        one.write_bytes(second)
        other.write_bytes(first)
        refuse(path)
        one.write_bytes(first)
        other.write_bytes(second)


def test_a_flipped_bit_anywhere_in_the_manifest_is_found():
    data = golden().manifest_bytes
    for byte in range(0, len(data), 3):
        with pytest.raises(ValueError, match=r"."):
            Manifest.decode(flipped(data, byte * 8 + byte % 8))


@pytest.mark.parametrize("command", ["show", "diff", "sign", "prove"])
def test_every_command_checks_integrity_first(path, tmp_path, command):
    (path / "scenario.toml").write_bytes(flipped((path / "scenario.toml").read_bytes(), 0))
    options = {
        "show": [],
        "diff": [golden().path],
        "sign": ["--key", answer("keygen", tmp_path / "key")["private"]],
        "prove": ["--component", "event", "--cpu", 0, "--event", 0, "-o", tmp_path / "proof"],
    }
    answer(command, path, *options[command], status=20)


def test_what_is_no_recording_is_bad_input(tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    for each in (tmp_path, tmp_path / "manifest.json", tmp_path / "absent"):
        answer("verify", each, status=2)
        answer("replay", each, status=2)


def test_another_version_is_bad_input(path):
    edit_manifest(path, lambda body: body.update(version=2, novelty=True))
    assert "version 2" in refuse(path, 2)


def test_a_later_releases_key_is_not_called_damage(path):
    edit_manifest(path, lambda body: body["context"].update(novelty=True))
    assert "context.novelty" in refuse(path, 2)


LIES = {
    "fingerprint": lambda body: body.update(fingerprint="0" * 64),
    "component": lambda body: body["components"].update(io="0" * 64),
    "hash": lambda body: body["context"].update(hash="sha256"),
    "cpus": lambda body: body["context"].update(cpus=3),
    "text for a number": lambda body: body["context"].update(cpus="4"),
    "option in a number": lambda body: body["context"].update(memory="512M,share=on"),
    "absurd memory": lambda body: body["context"].update(memory=1 << 50),
    "missing key": lambda body: body.pop("stalled"),
    "path outside": lambda body: body["files"].update({"../outside": body["files"][STREAM]}),
    "absolute path": lambda body: body["files"].update({"/outside": body["files"].pop(STREAM)}),
    "absurd size": lambda body: body["files"]["kernel.elf"].update(size=1 << 39),
    "absurd count": lambda body: body["entries"]["event"].__setitem__(0, 1 << 39),
    "count too low": lambda body: body["entries"]["schedule"].__setitem__(0, 1),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_manifest_with_a_good_checksum_is_still_checked(path, lie):
    edit_manifest(path, LIES[lie])
    refuse(path)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda text: text.replace("{", '{"aim":null,', 1), "duplicate key"),
        (lambda text: text.replace('"cpus":4', f'"cpus":{2**53}'), "past 2"),
        (lambda text: json.dumps(json.loads(text)), "not canonical"),
        (lambda text: "[" * 100_000, "nested"),
        (lambda text: text + " " * (1 << 20), "limit"),
    ],
)
def test_the_manifest_has_one_spelling(path, edit, reason):
    (path / "manifest.json").write_text(edit((path / "manifest.json").read_text()))
    assert reason in refuse(path)


@pytest.mark.parametrize("name", ["manifest.json", "kernel.elf", STREAM, "streams", "receipts"])
def test_a_link_is_refused_even_to_the_right_bytes(path, tmp_path, name):
    (path / name).symlink_to((path / name).rename(tmp_path / "outside"))
    refuse(path)


@pytest.mark.parametrize("name", ["manifest.json", "program.elf", STREAM])
def test_a_pipe_is_refused_and_not_waited_on(path, name):
    (path / name).unlink()
    os.mkfifo(path / name)
    assert "regular file" in refuse(path)


@pytest.mark.parametrize("name", ["stray", "streams/event.9", "sources/stray"])
def test_a_stray_file_is_refused(path, name):
    (path / name).touch()
    assert "not part of the recording" in refuse(path)


def test_a_stream_that_changes_after_the_check_is_reported(path):
    recording = open_recording(path)
    (path / STREAM).write_bytes(b"")
    with pytest.raises(BadEvidence, match="changed while"):
        recording.event(0, 0)


def bomb(declared):
    """A stream whose first frame inflates to 4 GiB, and says that it holds `declared` bytes."""
    size = b"\0\x38" if declared is None else b"\xc0\x38" + struct.pack("<Q", declared)
    runs = [(128 << 10) << 3 | 1 << 1] * 32768  # run-length blocks of 128 KiB
    runs[-1] |= 1
    blocks = b"".join(run.to_bytes(3, "little") + b"\0" for run in runs)
    frame = b"\0" + zstandard.FRAME_HEADER + size + blocks
    assert zstandard.ZstdDecompressor().stream_reader(frame[1:]).read(99) == bytes(99)
    return b"RPS1\0\0\0\0" + struct.pack("<I", len(frame)) + frame


def plant_bomb(declared):
    def plant(path):
        edit_manifest(path, lambda body: body["entries"]["event"].__setitem__(0, 1 << 27))
        replace_file(path, STREAM, bomb(declared))

    return plant


def plant_hole(name):
    def plant(path):
        os.truncate(path / name, 1 << 36)
        edit_manifest(path, lambda body: body["files"][name].update(size=1 << 36))

    return plant


@pytest.mark.parametrize(
    "plant",
    [*map(plant_bomb, (1 << 32, 1 << 19, None)), *map(plant_hole, ("kernel.elf", STREAM))],
    ids=["honest bomb", "lying bomb", "silent bomb", "huge kernel", "huge stream"],
)
def test_bombs_and_absurd_sizes_are_refused_within_a_gigabyte(path, plant):
    plant(path)
    done = subprocess.run(
        [*COMMAND, "verify", path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
        capture_output=True,
        text=True,
        timeout=DEADLINE_S,
        check=False,
    )
    assert done.returncode == 20, done.stderr
