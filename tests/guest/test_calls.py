"""Linux's calls on ringprint's kernel. test_native.py holds what they return against Linux."""

import re

import pytest
import tomli_w
from ringprint.recording import open_recording
from ringprint.recording.layout import Lane
from support import PROGRAMS, answer, cli, record, replay, round_trip, write
from support.policies import policy_file
from support.racing import GROUPS_OF_CALLS, RACY_CALLS, race_and_replay

CALLS = PROGRAMS / "calls"
HEADERS = "fcntl pthread signal stdio sys/mman sys/socket sys/syscall unistd"


def program(folder, body):
    """Its body is on line 10."""
    includes = "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
    return write(folder / "main.c", f"{includes}int main(void) {{\n{body}\n}}\n")


def scenario(folder, source, files, **tables):
    for name in files:
        write(folder / name, "abc")
    tables["program"] = {"sources": [str(CALLS / source)], **tables["program"]}
    return write(folder / "s.toml", tomli_w.dumps(tables))


@pytest.mark.parametrize("group", GROUPS_OF_CALLS)
def test_racing_calls_replay(tmp_path, group):
    race_and_replay(tmp_path, RACY_CALLS, "--", group)


def test_a_missing_function_that_is_never_called_does_no_harm(tmp_path):
    recorded = round_trip(tmp_path, program(tmp_path, "if (!getpid()) fork(), socket(1, 1, 0);"))
    assert (recorded["outcome"]["kind"], recorded["outcome"]["status"]) == ("exit", 0)


MAP = "char *at = mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); *at = 1;"
TWICE = "int f = fileno(tmpfile()); for (;;) mmap(0, 1, 3, MAP_SHARED, f, 0);"


@pytest.mark.parametrize(
    ("body", "cause", "status", "words"),
    [
        ("fork();", "missing_function", 127, "called fork, .*docs/reference/linux.md"),
        ("int (*f)() = 0, own(); f = own; f();", "missing_function", 127, "called own, "),
        (
            "socket(AF_INET, SOCK_STREAM, 0);",
            "missing_call",
            127,
            "called socket, .*docs/reference/linux.md",
        ),
        ("syscall(SYS_io_setup, 1, 0);", "missing_call", 127, "called io_setup, "),
        (TWICE, "missing_call", 127, "called mmap, "),
        (f"{MAP} munmap(at, 1); *at = 2;", "bad_address", 139, "invalid address 0x900000000"),
        (f"{MAP} mprotect(at, 1, PROT_READ); *at = 2;", "read_only", 139, "read-only"),
        ("raise(SIGTERM);", "signal", 143, "signal 15"),
        ("int e[2]; pipe(e); close(e[0]); write(e[1], e, 1);", "signal", 141, "signal 13"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_an_ending_has_its_name_and_line(tmp_path, body, cause, status, words):
    outcome = round_trip(tmp_path, program(tmp_path, body))["outcome"]
    assert [outcome[key] for key in ("kind", "cause", "status", "line")] == [
        "fault",
        cause,
        status,
        10,
    ]
    assert re.search(words, outcome["description"])


def test_a_deadlock_names_the_call_that_waits(tmp_path):
    outcome = round_trip(tmp_path, program(tmp_path, "int e[2]; pipe(e); read(e[0], e, 1);"))[
        "outcome"
    ]
    assert [(w["operation"], w["object"], w["line"]) for w in outcome["waits"]] == [
        ("read", "descriptor 3", 10)
    ]


def test_an_event_has_its_name_and_six_arguments_and_can_be_perturbed(tmp_path):
    body = 'int f = creat("x", 0600); write(f, "secret", 6); close(f); f = open("x", O_RDONLY);'
    body += "mmap(0, 9, PROT_READ, MAP_PRIVATE, f, 8192);"
    recorded = round_trip(tmp_path, program(tmp_path, body))
    shown = cli("show", recorded["recording"], "--events").stdout
    assert "mmap(0, 9, 1, 2, 3, 8192, 'x')" in shown
    assert b"".join(open_recording(tmp_path / "program-0.rec").output(3)) == b"secret"
    assert (recorded["output"], list(tmp_path.glob("x"))) == ("", [])
    first = replay(recorded, "--perturb", "syscall-result:syscall=mmap", status=1)[
        "first_divergence"
    ]
    assert (first["field"], first["line"]) == ("syscall.result", 10)


def test_folders_and_the_environment_are_given_afresh_to_each_run(tmp_path):
    keys = {"files": ["data"], "env": {"GREETING": "a b=c"}}
    expected = "a b=c: a deep empty bbc!!\n"
    path = scenario(
        tmp_path, "given.c", ["data/a", "data/deep/b"], program=keys, expect={"output": expected}
    )
    (tmp_path / "data/empty").mkdir()
    recorded = record(path, tmp_path / "rec")
    assert recorded["output"] == expected
    assert answer("explore", path, "-o", tmp_path / "found", "--schedules", 200)["failures"] == []
    assert (tmp_path / "data/a").read_text() == (tmp_path / "data/deep/b").read_text() == "abc"
    (tmp_path / "data/a").unlink()
    assert replay(recorded)["output"] == expected


def test_a_folder_with_a_name_that_is_not_text_is_refused(tmp_path):
    path = scenario(tmp_path, "given.c", ["data/\udcff"], program={"files": ["data"]})
    refused = cli("record", path, "-o", tmp_path / "rec")
    assert (refused.status, r"b'data/\xff' is not UTF-8" in refused.stderr) == (2, True)


def test_the_search_finds_a_race_between_calls(tmp_path):
    def explore(flag):
        options = ("--cflags", f"-DEXCLUSIVE={flag}", "-o", tmp_path / flag, "--schedules", 200)
        return cli("explore", CALLS / "lock_file.c", *options)

    corrected, faulty = explore("O_EXCL"), explore("0")
    assert (corrected.status, faulty.status) == (0, 1)
    assert "calls access" in faulty.stdout


@pytest.mark.parametrize(("how", "words"), [("unmap", "invalid address"), ("signal", "deadlock")])
def test_the_search_finds_a_call_that_comes_too_early(tmp_path, how, words):
    found = cli("explore", CALLS / "late.c", "-o", tmp_path, "--schedules", 200, "--", how)
    assert (found.status, words in found.stdout) == (1, True)


def test_correct_calls_neither_fail_nor_race(tmp_path):
    options = ("--check", "all", "-o", tmp_path / "found", "--schedules", 60)
    assert answer("explore", CALLS / "correct.c", *options)["failures"] == []
    assert (
        answer("races", record(CALLS / "correct.c", tmp_path / "rec")["recording"])["races"] == []
    )


def test_a_handler_runs_the_same_in_a_traced_replay(tmp_path):
    assert (
        answer("races", record(CALLS / "interrupted.c", tmp_path / "rec")["recording"])["races"]
        == []
    )


def test_a_file_stays_in_the_fingerprint_once_it_is_unmapped(tmp_path):
    body = 'int f = open("x", O_CREAT | O_RDWR, 0600); ftruncate(f, 1);'
    body += "char *at = mmap(0, 1, 3, MAP_SHARED, f, 0); read(0, at, 1); munmap(at, 1);"

    def digest_of_memory(text):
        given = write(tmp_path / f"{text}.txt", text)
        record(program(tmp_path, body), tmp_path / text, "--stdin", given, "--cpus", 1)
        *_, words = open_recording(tmp_path / text).streams[0][Lane.MEMORY].frames()
        return words[-4:].tolist()

    assert digest_of_memory("a") != digest_of_memory("b")


@pytest.mark.parametrize("scheduler", ["parallel", "seeded"])
def test_races_knows_what_calls_order_and_touch(tmp_path, scheduler):
    recorded = record(CALLS / "ordered.c", tmp_path / "rec", "--scheduler", scheduler)
    found = answer("races", recorded["recording"], status=1)["races"]
    assert sorted(race["variable"] for race in found) == ["racy_after_write", "racy_buffer"]


def test_a_policy_decides_them_as_recheck_does(tmp_path):
    grants = [
        *({"syscall": name, "resource": "data/*"} for name in ("open", "read")),
        *({"syscall": name, "resource": "/dev/*"} for name in ("open", "read")),
        *({"syscall": "*", "resource": name} for name in ("out/*", "stdout")),
        *({"syscall": name, "resource": "<pipe>", "budget": 1} for name in ("read", "write")),
        {"syscall": "open", "resource": "."},
        {"syscall": "spawn"},
    ]
    files, keys = ["data/a", "out/x", "secret"], {"files": ["data", "out", "secret"]}
    guarded = scenario(tmp_path, "guarded.c", files, program=keys, policy={"grant": grants})
    recorded = record(guarded, tmp_path / "guarded")
    assert recorded["output"] == "1111111 000000000\n"
    replay(recorded)
    assert answer("recheck", tmp_path / "guarded", "--against", guarded)["changes"] == []

    free = record(scenario(tmp_path, "guarded.c", files, program=keys), tmp_path / "free")
    assert free["output"] == "1111111 111111111\n"
    against = policy_file(tmp_path / "policy.toml", {"grant": grants})
    changes = answer("recheck", tmp_path / "free", "--against", against, status=1)["changes"]
    assert len(changes) == 9
