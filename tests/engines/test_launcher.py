"""The launcher in Debian's kernel: what a command finds there, and how its end is reported."""

import shutil
import signal
import subprocess

import pytest
from ringprint.engines.interleaved.linux.gather import DEFAULT_ENVIRONMENT, gather
from ringprint.engines.interleaved.machine import Stop
from ringprint.recording.archive import Archive, pack
from support import DEADLINE_S, write
from support.linux import PROGRAMS, build_crashes, cc, marked
from support.linux_guest import EPOCH, run, run_archive

SMALL = {"cpus": 1, "memory": 96 << 20}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    build_crashes(folder, "-O2")
    for name in ("surroundings", "waits", "flood"):
        cc(f"{name}.c", folder / name, "-O1")
    write(folder / "data" / "x", "from a file")
    return folder


def surroundings(folder, *arguments, **options):
    ran = run(folder, "./surroundings", *arguments, **options)
    assert (ran.ending.status, ran.stderr, ran.console) == (0, b"", "")
    return dict(line.split(": ", 1) for line in ran.stdout.decode().splitlines())


def test_a_command_finds_a_small_system_and_nothing_of_the_host(folder):
    settings = {"include": ["data"], "env": {"OWN": "a=π"}, "stdin": b"from stdin"}
    found = surroundings(folder, "two words", "", **settings)
    del found["random"]
    assert found == {
        "descriptors": "0 1 2",
        "blocked signals": "none",
        "argv[0]": "./surroundings",
        "argv[1]": "two words",
        "argv[2]": "",
        **{f"${name}": value for name, value in DEFAULT_ENVIRONMENT.items()},
        "$OWN": "a=π",
        "folder": "/scenario",
        "/dev/stdin": "from stdin",
        "data/x": "from a file",
        "time": str(EPOCH),
        "getrandom": "8",
        "cpus": "4",
        "user": "root root",
        "writable": "1 1 1",
        "terminal": "1",
        "localhost": "127.0.0.1",
        "interfaces": "lo",
    }


def test_random_numbers_follow_from_the_entropy(folder):
    first, again, other = (
        surroundings(folder, entropy=entropy, **SMALL)["random"] for entropy in (b"a", b"a", b"b")
    )
    assert first == again != other


def test_no_output_is_lost_and_a_child_left_running_is_ended(folder):
    ran = run(folder, "./flood")
    assert (ran.stop, ran.ending.kind, ran.ending.status) == (Stop.END, "exit", 7)
    assert ran.stdout == bytes(i & 0xFF for i in range(300_000))
    assert ran.stderr == bytes(~i & 0xFF for i in range(300_000))


@pytest.mark.parametrize(
    ("how", "name", "cause"),
    [
        ("thread", "SIGSEGV", "null_pointer"),
        ("library", "SIGSEGV", "null_pointer"),
        ("memcpy", "SIGSEGV", "null_pointer"),
        ("call", "SIGSEGV", "null_pointer"),
        ("read-only", "SIGSEGV", "read_only"),
        ("overflow", "SIGSEGV", "stack_overflow"),
        ("division", "SIGFPE", "division"),
        ("trap", "SIGILL", "instruction"),
        ("assert", "SIGABRT", "abort"),
        ("handler", "SIGABRT", "abort"),
    ],
)
def test_a_crash_names_its_signal_and_the_users_line(folder, how, name, cause):
    ran = run(folder, "./crashes", how)
    ending = ran.ending
    assert ran.stdout == b"before\n"
    assert ending.kind == ("assert" if name == "SIGABRT" else "fault")
    assert (ending.signal, ending.status) == (name, 128 + signal.Signals[name])
    assert ending.cause == cause
    assert (ending.file, ending.line) == marked(
        f"{how}.c" if how == "library" else "crashes.c", how
    )
    (thread,) = ending.threads
    assert (thread.name, thread.tid == thread.pid) == (
        ("worker", False) if how == "thread" else ("crashes", True)
    )


def test_a_static_program_with_compressed_dwarf_has_its_line(tmp_path):
    cc("crashes.c", tmp_path / "static", PROGRAMS / "library.c", "-static", "-gz", "-gdwarf-4")
    ending = run(tmp_path, "./static", "assert").ending
    assert (ending.file, ending.line) == marked("crashes.c", "assert")


def test_without_dwarf_a_crash_names_its_function(tmp_path):
    build_crashes(tmp_path, "-g0")
    ending = run(tmp_path, "./crashes", "memcpy").ending
    assert (ending.file, ending.line) == (None, None)
    assert ending.description.endswith("in run (crashes)")


def test_a_signal_that_dumps_no_core_is_named(folder):
    ending = run(folder, "./crashes", "term").ending
    assert (ending.kind, ending.status, ending.signal) == ("fault", 143, "SIGTERM")


def test_a_childs_crash_is_mentioned_but_is_not_the_outcome(folder):
    ending = run(folder, "./crashes", "child").ending
    assert (ending.kind, ending.status, ending.signal) == ("exit", 3, None)
    assert ending.description.endswith(
        "died of SIGSEGV at {}:{}".format(*marked("crashes.c", "null"))
    )


def test_a_lack_of_memory_comes_with_advice(folder):
    killed = run(folder, "./crashes", "memory", **SMALL).ending
    assert (killed.kind, killed.status, killed.cause) == ("fault", 137, "out_of_memory")
    no_room = run(folder, "./crashes", stdin=bytes(60 << 20), **SMALL).ending
    assert no_room.cause == "not_started"
    assert "Raise machine.memory" in killed.description
    assert "Raise machine.memory" in no_room.description


def test_a_failure_to_execute_gives_the_reason(folder):
    entries = Archive(gather(["./flood"], [], {}, b"", folder)).entries
    ending = run_archive(pack(each for each in entries if "/ld-" not in each.path)).ending
    assert (ending.status, ending.cause) == (127, "not_started")
    assert "No such file" in ending.description


@pytest.mark.parametrize(
    ("how", "marks"),
    [("locks", ["forwards", "backwards"]), ("processes", ["processes"] * 2), ("orphan", [None])],
)
def test_a_deadlock_names_where_each_thread_waits(folder, how, marks):
    ending = run(folder, "./waits", how).ending
    assert (ending.kind, ending.status) == ("deadlock", None)
    places = [marked("waits.c", mark) if mark else (None, None) for mark in marks]
    assert [(thread.file, thread.line) for thread in ending.threads] == places


def test_waiting_for_time_to_pass_is_no_deadlock(folder):
    ran = run(folder, "./waits")
    assert (ran.ending.kind, ran.ending.status) == ("exit", 0), ran.stdout
    assert [line.split()[0] for line in ran.stdout.splitlines()] == [b"waited"] * 10


def test_a_panic_is_printed_and_resets_the_machine(tmp_path):
    ran = run(tmp_path, "sh", "-c", "echo c >/proc/sysrq-trigger")
    assert (ran.stop, ran.ending) == (Stop.RESET, None)
    assert "Kernel panic" in ran.console


def test_the_loader_finds_system_libraries_in_the_guests_own_cache(tmp_path):
    ran = run(tmp_path, "true", env={"LD_DEBUG": "libs"})
    assert b"search cache=" in ran.stderr
    assert b"search path=" not in ran.stderr


@pytest.mark.parametrize("name", ["threads.c", "tcp.c", "pipeline.sh"])
def test_a_program_prints_what_it_prints_natively(tmp_path, name):
    if name.endswith(".c"):
        cc(f"portable/{name}", tmp_path / "program", "-lm")
    else:
        shutil.copy(PROGRAMS / "portable" / name, tmp_path / "program")
    native = subprocess.check_output([tmp_path / "program"], timeout=DEADLINE_S)
    ran = run(tmp_path, "./program", include=["seq", "sort", "tail"], slice=1000)
    assert native
    assert (ran.ending.status, ran.stdout, ran.stderr) == (0, native, b"")
