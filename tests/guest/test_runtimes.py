"""Pins and soaks of a released run-time, when the current one differs from it."""

import json
import subprocess
import tomllib
import zipfile
from pathlib import Path

import pytest
import ringprint
import tomli_w
from compat.questions import lay_out
from ringprint.build.runtimes import CURRENT, RELEASED, Runtime
from support import DEADLINE_S, PYTEST, ROOT, answer, cli

ANEW = f"--runtime {CURRENT}"


@pytest.fixture
def without_old(monkeypatch):
    """The current run-time cannot link a global named `old`."""
    script_of = Runtime.linker_script.fget

    def script(runtime):
        refusal = 'ASSERT(!DEFINED(old), "it is gone")\n' if runtime.number == CURRENT else ""
        return script_of(runtime) + refusal

    monkeypatch.setattr(Runtime, "linker_script", property(script))


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    lay_out("d343157", tmp_path)
    monkeypatch.chdir(tmp_path)


def pinned():
    return tomllib.loads(Path("pinned.toml").read_text())


def rewrite(table, **keys):
    tables = pinned()
    tables[table] |= keys
    Path("pinned.toml").write_text(tomli_w.dumps(tables))


def test_a_released_pin_passes_with_a_note_whose_advice_works():
    (old,) = answer("run", "pinned.toml")["scenarios"]
    assert (old["fingerprint"], old["context"]["runtime"]) == (pinned()["expect"]["fingerprint"], 1)
    assert ANEW in old["note"]

    new = answer("record", "pinned.toml", *ANEW.split(), "-o", "anew")
    assert new["fingerprint"] != old["fingerprint"]
    rewrite("expect", fingerprint=new["fingerprint"])
    (now,) = answer("run", "pinned.toml")["scenarios"]
    assert (now["context"]["runtime"], now["note"]) == (CURRENT, None)


def test_a_named_runtime_is_the_only_one_tried():
    rewrite("program", runtime=1)
    assert answer("run", "pinned.toml")["scenarios"][0]["note"] is None
    answer("run", "pinned.toml", "--runtime", CURRENT, status=1)


def test_a_pin_that_none_gives_fails_under_the_current_one():
    rewrite("expect", fingerprint="0" * 64)
    (failed,) = answer("run", "pinned.toml", status=1)["scenarios"]
    assert (failed["context"]["runtime"], failed["note"]) == (CURRENT, None)


def test_a_program_that_only_a_released_runtime_builds_passes_by_its_pin_alone(without_old):
    Path("old.c").write_text("int old = 1;")
    rewrite("program", sources=["counter.c", "old.c"])
    rewrite("expect", fingerprint=ringprint.record("pinned.toml", "first", runtime=1).fingerprint)
    assert answer("record", "pinned.toml", "-o", "kept")["context"]["runtime"] == 1
    assert ANEW in answer("soak", "pinned.toml", "--runs", 1)["notes"][0]
    rewrite("expect", fingerprint="0" * 64)
    assert "it is gone" in answer("record", "pinned.toml", "-o", "no", status=2)["error"]["message"]
    assert not Path("no").exists()


@pytest.mark.parametrize("words", [["record", "-o", "kept"], ["soak", "--runs", "1"]])
def test_record_and_soak_print_the_note(words):
    finished = cli(*words, "pinned.toml")
    assert (finished.status, ANEW in finished.stdout) == (0, True), finished.stderr


def test_pytest_passes_it_and_prints_the_note():
    command = [*PYTEST, "--ringprint", "-W", "error", "pinned.toml"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_S)
    assert (done.returncode, ANEW in done.stdout) == (0, True), done.stdout


def test_a_released_soak_goes_on_under_its_runtime_unless_the_program_changed():
    words = ["guarded.toml", "counter.c", "--cpus", 2, "-o", "night", "--runs", 4]
    resumed = answer("soak", *words)
    assert (resumed["resumed"], resumed["matched"]) == (2, 4)
    assert ["run-time 1" in note for note in resumed["notes"]] == [True, True]
    Path("counter.c").write_text("int main(void) {}")
    assert "another soak" in answer("soak", *words, status=2)["error"]["message"]


def test_a_released_runtime_takes_every_command():
    recorded = ringprint.record("counter.c", "own", runtime=1, args=["racy"])
    assert recorded.context.runtime == answer("show", "own")["context"]["runtime"] == 1
    assert Path("own/kernel.elf").read_bytes() == Path("racy/kernel.elf").read_bytes()
    (failure,) = answer("explore", "lost_update.c", "--runtime", 1, status=1)["failures"]
    assert answer("replay", failure["recording"], "--sign", "bob.key")["context"]["runtime"] == 1


def test_a_manifest_without_a_number_is_of_the_first_and_an_image_has_none():
    assert "runtime" not in json.loads(Path("racy/manifest.json").read_text())["context"]
    assert [answer("show", name)["context"]["runtime"] for name in ("racy", "relay")] == [1, None]


@pytest.mark.parametrize(
    ("scenario", "number", "advice"),
    [
        ("counter.c", 99, "later release"),
        ("counter.c", 0, "runtime"),
        ("embedded.toml", 1, "image"),
    ],
)
def test_a_runtime_that_cannot_be_is_refused(scenario, number, advice):
    refused = answer("record", scenario, "--runtime", number, "-o", "no", status=2)
    assert advice in refused["error"]["message"]


@pytest.mark.parametrize("number", RELEASED)
def test_an_archive_holds_the_files_of_its_commit(number):
    with zipfile.ZipFile(ROOT / "images" / "runtimes" / f"{number}.zip") as archive:
        commit = archive.comment.decode()
        show = ["git", "-C", ROOT, "show"]
        if subprocess.run([*show, "-s", commit], capture_output=True).returncode:
            pytest.skip(f"this copy has no history back to {commit}")
        for name in set(archive.namelist()) - {"kernel.elf"}:
            assert archive.read(name) == subprocess.check_output([*show, f"{commit}:{name}"]), name
