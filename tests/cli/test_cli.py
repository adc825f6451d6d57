"""The commands as users meet them: statuses, JSON, what is printed, and what is left on disk."""

import contextlib
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from ringprint.cli.app import COMMANDS
from ringprint.engines.rings import engine
from support import (
    COMMAND,
    PROGRAMS,
    answer,
    cli,
    cli_process,
    record,
    record_c,
    replay,
    write,
)
from support.processes import first_line_of

COMPONENTS = ["event", "syscall", "lock", "context", "memory", "registers", "io"]
ECHO = PROGRAMS / "cli/echo.c"
FAILING = """
    #include <assert.h>
    int main(void) {
        assert(1 + 1 == 3);
    }
"""
HOSTILE = "[bold]:smile:\x1b]0;title\x07\u202e"


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    """The template's scenario."""
    return Path(answer("new", tmp_path_factory.mktemp("new") / "counter")["files"][0])


@pytest.fixture(scope="module")
def recorded(counter):
    return record(counter, counter.parent / "counter.rec")


def pasted(stdout):
    """The arguments of the command that the output ends with."""
    program, *arguments = shlex.split(stdout.splitlines()[-1])
    assert program == "ringprint"
    return arguments


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    env = {**os.environ, "TERM": "xterm", **environment}
    shown = b""
    with subprocess.Popen([*COMMAND, *map(str, arguments)], env=env, **streams):
        os.close(theirs)
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example_and_json(command):
    finished = cli(command, "--help")
    assert finished.status == 0
    assert f"ringprint {command}" in finished.stdout.partition("Examples:")[2]
    assert "--json" in answer(command, "--help")["text"]


def test_version():
    assert re.fullmatch(r"ringprint \d+\.\d+\.\d+\n", cli_process("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "command"),
        (["recrod"], "record"),
        (["record", "bank"], "--output"),
        (["run", "bank", "--cups", "2"], "--cpus"),
        (["run", "bank", "--cpus", "99"], "16 or less"),
        (["run", "bank", "--order", "synch"], 'mean "sync"'),
        (["run", "absent.toml"], "no file or bundled scenario named absent.toml"),
        (["run", "sh"], "To run the program of that name, write /"),
        (["run", __file__], "If it is a script, begin it with"),
        (["run", "x" * 5000], "no file or bundled scenario"),
        (["replay", "absent"], "does not exist"),
        (["show", "."], "not a recording"),
        (["replay", ".", "--perturb", "lock"], "not a perturbation"),
        (["replay", ".", "--transport", "post"], "shared, qmp, serial"),
    ],
)
def test_bad_usage(arguments, words):
    plain, as_json = cli(*arguments), cli(*arguments, "--json")
    assert (plain.status, plain.stdout, as_json.status) == (2, "", 2)
    assert words in plain.stderr
    assert as_json.json["error"]["kind"] == "bad_input"
    assert words in as_json.json["error"]["message"]


def test_a_compile_error_shows_the_compilers_message(tmp_path, scratch):
    finished = cli("run", write(tmp_path / "bad.c", "int main(void) { return nothing; }"))
    assert finished.status == 2
    assert "bad.c:1:25: error: use of undeclared identifier 'nothing'" in finished.stderr
    assert not list(scratch.iterdir())


def test_record_show_and_replay_describe_the_same_run(recorded):
    assert list(recorded["components"]) == COMPONENTS
    assert (recorded["output"], recorded["lock_events"]) == ("total 400\n", 800)
    assert (recorded["outcome"]["kind"], recorded["outcome"]["status"]) == ("exit", 0)
    assert recorded["guest_seconds"] > 0
    shown = answer("show", recorded["recording"], "--events")
    replayed = replay(recorded, "--transport", "QMP", "--parallel")
    for key in ("fingerprint", "state", "components", "events", "handoffs", "outcome", "output"):
        assert shown[key] == replayed[key] == recorded[key]
    assert (replayed["verdict"], replayed["differs"]) == ("match", [])
    assert (replayed["first_divergence"], replayed["context"]["transport"]) == (None, "qmp")
    order = [(event["lamport"], event["cpu"]) for event in shown["event_list"]]
    assert len(order) == recorded["events"]
    assert order == sorted(order)


def test_a_divergence_is_shown_with_its_branch_values_and_line(recorded):
    finished = cli("replay", recorded["recording"], "--perturb", "lock-address:index=5")
    assert finished.status == 1
    assert re.findall(r"(\w+) +\w{16}  \w{16}  DIFFERS", finished.stdout) == [
        "fingerprint",
        "state",
        "lock",
    ]
    old, new = re.findall(r"(?:original|replayed) +(\w{64})", finished.stdout)
    assert old == recorded["fingerprint"]
    assert f"{(int(old, 16) ^ int(new, 16)).bit_count()} of 256 bits" in finished.stdout
    was, now = re.search(
        r"lock.address\n +original +(\w+)\n +replayed +(\w+)", finished.stdout
    ).groups()
    assert int(now, 16) - int(was, 16) == 0x1000
    assert re.search(r"counter.c:14 +pthread_mutex_lock\(&lock\);", finished.stdout)
    assert "before" in finished.stdout
    assert "\x1b" not in finished.stdout + finished.stderr
    assert "counter.c:14" in cli(*pasted(finished.stdout)).stdout


def test_a_kept_replay_replays_and_diffs(recorded, tmp_path):
    kept = replay(recorded, "--perturb", "io", "-o", tmp_path / "kept", status=1)
    assert replay(kept)["fingerprint"] == kept["fingerprint"]
    compared = answer("diff", recorded["recording"], kept["recording"], status=1)
    for key in ("verdict", "differs", "first_divergence"):
        assert compared[key] == kept[key]
    assert answer("diff", kept["recording"], kept["recording"])["verdict"] == "match"
    assert "takes only one" in replay(kept, "--perturb", "io", status=2)["error"]["message"]


def test_a_perturbation_without_an_event_is_an_error(recorded, tmp_path):
    failed = replay(recorded, "--perturb", "lock-address:index=800", "-o", tmp_path / "x", status=2)
    assert "800 eligible events" in failed["error"]["message"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"state": bytes(32)}, "guest hashed its state"),
        ({"console_size": 9}, "console"),
        ({"console": b"total 401\n"}, "console"),
    ],
)
def test_a_guest_that_disagrees_leaves_no_recording(counter, tmp_path, monkeypatch, change, words):
    real = engine.run_guest
    monkeypatch.setattr(engine, "run_guest", lambda *a, **k: replace(real(*a, **k), **change))
    failed = answer("record", counter, "--guest-hash", "-o", tmp_path / "rec", status=3)
    assert words in failed["error"]["message"]
    assert not list(tmp_path.iterdir())


def test_a_perturbation_that_the_guest_never_reached_is_an_error(recorded, monkeypatch):
    real = engine.run_guest
    monkeypatch.setattr(
        engine, "run_guest", lambda *a, **k: replace(real(*a, **k), perturbed=False)
    )
    assert "never took effect" in replay(recorded, "--perturb", "io", status=2)["error"]["message"]


def test_nothing_is_overwritten_unasked(counter, recorded, tmp_path):
    taken = shutil.copytree(recorded["recording"], tmp_path / "counter")
    for command in (
        ["record", counter, "-o", taken],
        ["replay", recorded["recording"], "-o", taken],
        ["run", counter, "-o", tmp_path],
    ):
        assert "--force" in answer(*command, status=2)["error"]["message"]
    answer("build", counter, "-o", taken, "--force", status=2)
    answer("new", counter, status=2)
    assert answer("show", taken)["fingerprint"] == recorded["fingerprint"]

    assert record(counter, taken, "--force", "--", "1")["output"] == "total 4\n"
    notes = write(tmp_path / "notes" / "mine.txt", "precious")
    answer("record", counter, "-o", notes.parent, "--force", status=2)
    answer("run", counter, "--junit", notes, status=2)
    assert notes.read_text() == "precious"


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"{name} SCENARIO -o taken/new"
            for name in ("record", "run", "soak", "explore", "build")
        ),
        "run SCENARIO --table t.csv -o taken/new",
        "run SCENARIO --table taken/new/t.csv",
        "run SCENARIO --junit taken/new/results.xml",
        "report REC -o taken/new/page.html",
        "prove REC --component event --cpu 0 --event 0 -o taken/new",
        "keygen taken/new",
        "new taken/new",
    ],
)
def test_no_output_goes_into_a_recording(command, counter, recorded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    taken = shutil.copytree(recorded["recording"], tmp_path / "taken")
    named = {"SCENARIO": counter, "REC": recorded["recording"]}
    refused = answer(*(named.get(word, word) for word in command.split()), status=2)
    assert "would damage it" in refused["error"]["message"]
    assert not list(taken.glob("new*"))


def test_a_folder_of_recordings_is_refused_with_the_name_of_one(recorded, tmp_path):
    inner = shutil.copytree(recorded["recording"], tmp_path / "failure-1")
    assert f"such as {inner}." in answer("replay", tmp_path, status=2)["error"]["message"]


def test_a_stray_word_is_pointed_to_the_place_for_a_programs_arguments(counter):
    assert "after --" in cli("explore", counter, "one_case").stderr
    assert "after --" not in cli("show", counter, "one_case").stderr


def test_a_damaged_recording_is_bad_evidence(recorded, tmp_path):
    copy = shutil.copytree(recorded["recording"], tmp_path / "copy")
    (copy / "program.elf").write_bytes(b"")
    for command in (["show"], ["replay"], ["diff", recorded["recording"]]):
        assert answer(*command, copy, status=20)["error"]["kind"] == "bad_evidence"


def test_options_reach_the_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "data.txt", "file ")
    write(tmp_path / "in.txt", "stdin ")
    inputs = ["--file", "./data.txt", "--stdin", "in.txt", "--clock", "2033-05-18T03:33:20Z"]
    source = ECHO.read_text()  # as text, so that it is built in that folder
    recorded = record_c(tmp_path / "a, é", source, *inputs, "--", "--json", "two words", "--")
    assert recorded["output"] == "file stdin <--json><two words><-->"
    assert recorded["stderr"] == "2000000"


def test_seeded_runs_are_equal_until_diff_names_the_input_that_changed(tmp_path):
    def seeded(folder, *options):
        return record_c(tmp_path / folder, ECHO.read_text(), "--scheduler", "seeded", *options)

    first, again, other = seeded("here"), seeded("there"), seeded("here", "--seed", "5")
    assert first["fingerprint"] == again["fingerprint"]
    assert first["context"]["entropy"] == "seeded"
    compared = answer("diff", first["recording"], other["recording"], status=1)
    assert compared["context_changes"] == [{"key": "seed", "recorded": "0", "replayed": "5"}]
    assert re.search(r"seed +0 +5", cli("diff", first["recording"], other["recording"]).stdout)


def test_run_prints_hashes_and_a_table_and_cleans_up(counter, scratch):
    finished = cli("run", counter)
    assert finished.status == 0
    assert re.search(r"test.*expected.*actual.*result", finished.stdout)
    assert re.search(r"a moved lock is noticed.*lock differs.*lock differs.*PASS", finished.stdout)
    assert re.search(r"\d+ hand-offs? between CPUs", finished.stdout)
    assert "0 of 256 bits" in finished.stdout
    assert not list(scratch.iterdir())

    (scenario,) = answer("run", counter)["scenarios"]
    assert answer("show", scenario["recording"])["fingerprint"] == scenario["fingerprint"]
    keys = ("name", "expected", "verdict", "differs", "passed")
    assert [[case[key] for key in keys] for case in scenario["cases"]] == [
        ["control", "match", "match", [], True],
        ["a moved lock is noticed", "diverged", "diverged", ["lock"], True],
    ]


@pytest.mark.parametrize(
    "unmet",
    [
        '[expect]\noutcome = "assert"',
        "[expect]\nstatus = 1",
        '[expect]\noutput = "total 400"',
        f'[expect]\nfingerprint = "{"0" * 64}"',
        '[[case]]\nverdict = "diverged"',
        '[[case]]\nperturb = "io"\ndiffers = ["lock"]',
        '[[case]]\nperturb = "io"\nsame = ["io"]',
    ],
)
def test_each_expectation_can_fail(counter, tmp_path, unmet):
    text = f'[program]\nsources = ["{counter.with_suffix(".c")}"]\n{unmet}'
    (scenario,) = answer("run", write(tmp_path / "unmet.toml", text), status=1)["scenarios"]
    checks = scenario["expectations"] + scenario["cases"]
    assert [check["passed"] for check in checks].count(False) == 1


def test_a_failed_run_ends_with_a_command_that_shows_it_again(tmp_path):
    finished = cli("run", write(tmp_path / "failing.c", FAILING))
    again = cli(*pasted(finished.stdout))
    assert (finished.status, again.status) == (1, 0)
    for stdout in (finished.stdout, again.stdout):
        assert "an assertion failed at failing.c:3" in stdout


def test_a_deadlock_names_who_holds_what_and_who_waits_where(tmp_path):
    finished = cli("record", "deadlock", "-o", tmp_path / "rec")
    assert finished.status == 0
    waits = re.findall(
        r"thread (\d) waits to lock forks\S* at deadlock.c:\d+; thread (\d) holds", finished.stdout
    )
    assert sorted(waits) == [("1", "2"), ("2", "3"), ("3", "4"), ("4", "5"), ("5", "1")]


def test_text_stays_text(tmp_path):
    source = shutil.copy(ECHO, tmp_path / f"{HOSTILE}.c")
    raw = tmp_path / "raw"
    raw.write_bytes(HOSTILE.encode() + b"\xff\r")
    output = tmp_path / os.fsdecode(b"it's \xff\x1b")
    for finished in (
        cli("record", source, "-o", output, "--stdin", raw),
        cli("show", output, "--events"),
        cli("replay", output, "--perturb", "io"),
        cli("show", source),
    ):
        printed = finished.stdout + finished.stderr
        assert r"[bold]:smile:\x1b]0;title\x07\u202e" in printed
        assert printed.replace("\n", "").isprintable()


def test_a_pasted_command_survives_any_path(counter, tmp_path):
    output = tmp_path / os.fsdecode(b"it's $(x) \xff\x1b\\")
    line = cli("record", counter, "-o", output).stdout.splitlines()[-1]
    script = f'ringprint() {{ printf %s "$2"; }}; {line}'
    assert subprocess.check_output(["bash", "-c", script]) == os.fsencode(output)


def test_colour_only_on_a_terminal_that_wants_it(recorded):
    arguments = ["replay", recorded["recording"]]
    coloured, plain = on_a_terminal(*arguments), on_a_terminal(*arguments, NO_COLOR="1")
    assert "\x1b[1;32mmatch" in coloured
    assert "replaying counter" in coloured
    assert "match" in plain
    assert not re.search(r"\x1b\[(\d+;)?3\dm", plain)


def test_an_ascii_terminal_gets_ascii(recorded):
    finished = cli_process("show", recorded["recording"], env={"PYTHONIOENCODING": "ascii"})
    assert finished.status == 0
    assert "| + event" in finished.stdout


def test_a_reader_that_leaves_early_causes_no_traceback(recorded):
    command = [*COMMAND, "show", recorded["recording"], "--events"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 3)


def test_the_command_that_build_gives_boots_the_program(counter, tmp_path):
    built = answer("build", counter, "-o", tmp_path / "a, b", "--", "2")
    assert sorted(built["files"]) == sorted(map(str, (tmp_path / "a, b").iterdir()))
    assert first_line_of(built["command"]) == b"total 8\n"


def test_a_hint_runs_though_its_path_begins_with_a_dash(counter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    proving = ("prove", "./-a.rec", "--component", "event", "--cpu", 0, "--event", 0)
    for words in (("record", counter, "-o", "./-a.rec"), (*proving, "-o", "./-p"), ("new", "./-n")):
        hint = re.findall(r"ringprint (.*)", cli(*words).stdout)[-1]
        assert cli(*shlex.split(hint)).status == 0, hint


def test_doctor_boots_over_every_transport():
    checks = {check["name"]: check["status"] for check in answer("doctor")["findings"]}
    assert [checks[f"boot ({name})"] for name in ("shared", "qmp", "serial")] == ["passed"] * 3


def test_new_writes_a_scenario_for_a_program_that_is_there(tmp_path):
    source = write(tmp_path / 'my "own".c', "int main(void) { return 0; }")
    (scenario,) = answer("new", source)["files"]
    assert source.read_text() == "int main(void) { return 0; }"
    assert answer("run", scenario)["scenarios"][0]["passed"]


@pytest.mark.parametrize(
    ("line", "completed"),
    [
        ("ringprint rep", "replay"),
        ("ringprint run pap", "paper"),
        ("ringprint run x --order s", "sync"),
    ],
)
def test_bash_completes(tmp_path, line, completed):
    script = f"""
        eval "$(ringprint completion bash)"
        COMP_WORDS=({line}) COMP_CWORD={len(line.split()) - 1}
        _ringprint_completion ringprint
        echo "${{COMPREPLY[@]}}"
    """
    env = {**os.environ, "PATH": f"{Path(COMMAND[0]).parent}:{os.environ['PATH']}"}
    words = subprocess.check_output(["bash", "-c", script], env=env, cwd=tmp_path, text=True)
    assert completed in words.split()


@pytest.mark.parametrize(
    "struck",
    [
        "exec('os.kill(os.getpid(), 2); time.sleep(60)')",  # as while a dataclass is made
        "try: os.kill(os.getpid(), 2); time.sleep(60)\n finally: raise ImportError",
    ],
    ids=["in generated code", "in an import that hides it"],
)
def test_an_interrupt_anywhere_is_reported_as_one_with_status_3(tmp_path, struck):
    (tmp_path / "struck.py").write_text(
        "import os, time\nfrom ringprint.cli import app, main\n"
        f"def dispatch(*_):\n {struck}\napp._dispatch = dispatch\nmain()\n"
    )
    command = [sys.executable, "-m", "struck", "doctor", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, "Interrupted before" in done.stdout) == (3, True)
