"""C++ programs: they run as on Linux, replay exactly, and are explained at the user's own lines."""

import re
import shutil

import pytest
import ringprint
from support import PROGRAMS, answer, cli_process, line_of, record, replay, round_trip, write
from support.racing import RACY_THROWS, race_and_replay
from support.stories import CXX_CAUSES, check_story

LANGUAGE, BUGS, UNSEEN = (
    PROGRAMS / "cxx" / f"{name}.cpp" for name in ("language", "bugs", "unseen_loads")
)
# How each ends, and what its story says at the line that is marked with its name.
STORIES = {
    "lock_order": ("deadlock", "waits to lock bank::(alice|bob)"),
    "load_then_store": ("assert", "is switched out before it writes load_then_store::tickets"),
    "unlocked_vector": ("assert", "is switched out before it (reads|writes)"),
    "lost_wakeup": ("deadlock", "signals"),
    "missing_notify": ("deadlock", "waits in futex"),
    "empty_queue": ("assert", "called abort"),
    "expired_pointer": ("fault", "null pointer"),
    "set_twice": ("assert", "called abort"),
}


def test_the_language_and_its_library_behave_as_on_linux(tmp_path):
    recorded = round_trip(tmp_path, LANGUAGE)
    assert recorded["output"] == LANGUAGE.with_suffix(".txt").read_text()
    assert answer("races", recorded["recording"])["races"] == []
    run = ringprint.load_recording(recorded["recording"])
    assert {run.symbols.place(event.pc).file for event in run.events()} == {LANGUAGE.name}
    assert answer("explore", LANGUAGE, "--check", "all", "--schedules", 10)["failures"] == []


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_race_through_throws_replays(tmp_path, level):
    race_and_replay(tmp_path, RACY_THROWS, "--cflags", level)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_loads_around_a_throw_are_in_the_checksum(tmp_path, level):
    recorded = record(UNSEEN, tmp_path / "rec", "--cflags", level)
    for symbol in ("before_throw", "in_destructor", "in_handler"):
        replayed = replay(recorded, "--perturb", f"memory:symbol={symbol},quiet=true", status=1)
        assert replayed["first_divergence"]["line"] == line_of(UNSEEN, "after")


@pytest.mark.parametrize("bug", STORIES)
def test_a_planted_bug_is_told_at_its_own_line_and_its_twin_passes(tmp_path, bug):
    kind, action = STORIES[bug]
    (failure,) = answer("explore", BUGS, "-o", tmp_path, "--", bug, status=1)["failures"]
    assert failure["outcome"]["kind"] == kind
    assert replay(failure["recording"])["outcome"] == failure["outcome"]
    story = failure["story"]
    assert {line["file"] for line in story} <= {BUGS.name, None}
    check_story(failure, CXX_CAUSES[bug])
    marked = [line["action"] for line in story if line["line"] == line_of(BUGS, bug)]
    assert any(re.search(action, each) for each in marked), story

    twin = answer("explore", BUGS, "--check", "all", "--schedules", 100, "--", bug, "fixed")
    assert twin["failures"] == []


def test_an_exception_that_nothing_catches_is_named():
    (failure,) = answer("explore", BUGS, "--", "empty_queue", status=1)["failures"]
    stderr = answer("show", failure["recording"])["stderr"]
    assert "uncaught exception of type std::out_of_range" in stderr


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_race_inside_a_container_is_at_the_line_that_called_it(tmp_path, level):
    options = ("--cflags", level, "--scheduler", "seeded", "--", "unlocked_vector")
    races = answer("races", record(BUGS, tmp_path / "rec", *options)["recording"], status=1)[
        "races"
    ]
    (race,) = (race for race in races if race["storage"] == "stack")
    for access in race["accesses"]:
        assert (access["file"], access["line"]) == (BUGS.name, line_of(BUGS, "unlocked_vector"))
        calls = ["std::vector::emplace_back"] * (level == "-O0") + ["unlocked_vector::lambda"]
        assert [frame["function"] for frame in access["stack"]][: len(calls)] == calls


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_gdb_stops_in_the_users_frame_and_prints_an_object():
    (failure,) = answer("explore", BUGS, "--", "lock_order", status=1)["failures"]
    commands = ("thread 2", "frame", "print from.balance", "backtrace")
    batch = [word for command in commands for word in ("-ex", command)]
    finished = cli_process("debug", failure["recording"], "--", "-nx", "-batch", *batch)
    assert finished.status == 0, finished.stderr
    assert re.search(rf"#0 .*bank::transfer .*:{line_of(BUGS, 'lock_order')}\n", finished.stdout)
    assert "$1 = 10" in finished.stdout
    assert "??" not in finished.stdout


def test_c_and_cxx_link_together_and_a_changed_header_is_seen(tmp_path):
    write(tmp_path / "middle.c", "void through_c(void (*call)(void)) { call(); }")
    write(
        tmp_path / "main.cc",
        """
        #include <answer.h>
        #include <stdlib.h>
        extern "C" void through_c(void (*)());
        static int news;
        void *operator new(size_t size) { return news++, malloc(size); }
        int main() {
            try { through_c([] { throw new int(ANSWER); }); } catch (int *p) { return *p + news; }
        }
        """,
    )
    scenario = write(
        tmp_path / "both.toml",
        """
        [program]
        sources = ["main.cc", "middle.c"]
        include_dirs = ["near", "far"]
        cflags = ["-std=c11", "-std=c++11"]
        """,
    )
    (tmp_path / "near").mkdir()
    for number, (folder, value) in enumerate([("far", 10), ("far", 20), ("near", 30)]):
        write(tmp_path / folder / "answer.h", f"#define ANSWER {value}\n")
        assert record(scenario, tmp_path / f"{number}.rec")["outcome"]["status"] == value + 1
