"""The checks of a search. `make stress ARGS=checks` goes through every planted error."""

import pytest
import ringprint
from support import answer, cli, replay, write
from support.checked_cases import FOLDER, check_finding, marked_line

HEAP, SYNC, SPURIOUS = (FOLDER / f"{name}.c" for name in ("heap", "sync", "spurious"))


@pytest.mark.parametrize(
    ("program", "case"),
    [
        ("heap", "twice"),
        ("heap", "unterminated"),
        ("heap", "copied_from"),
        ("heap", "system_call"),
        ("heap", "ended_thread"),
        ("sync", "foreign_unlock"),
        ("sync", "destroyed_mutex"),
        ("sync", "second_join"),
    ],
)
def test_an_error_is_reported_with_its_lines_and_replays(program, case, tmp_path):
    check_finding(program, case, tmp_path)


@pytest.mark.parametrize("checks", ["sync", "heap,sync"])
def test_freeing_what_is_in_use_is_found_with_either_allocator(checks, tmp_path):
    check_finding("sync", "freed_while_awaited", tmp_path, "--check", checks)


def test_the_check_for_races_refuses_a_build_that_hides_accesses():
    finished = cli("explore", HEAP, "--check", "races", "--order", "sync")
    assert finished.status == 2
    assert "--order sync" in finished.stderr


def test_a_use_after_free_is_searched_for_and_told(tmp_path):
    failure = check_finding("heap", "check_then_use", tmp_path)
    assert any(line["action"].startswith("frees block 1") for line in failure["story"])
    shown = cli("show", failure["recording"]).stdout
    line = marked_line(HEAP, "check_then_use", "free")
    assert f"thread 0 freed the block at heap.c:{line}" in shown
    assert "500 bytes into the block" in shown


def test_a_bug_that_needs_an_address_to_come_back_is_still_found(tmp_path):
    found = answer("explore", HEAP, "-o", tmp_path, "--", "same_address_again", status=1)
    (failure,) = found["failures"]
    assert replay(failure["recording"])["outcome"]["kind"] == "assert"


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("condition", "wakes from waiting on changed, spuriously"),
        ("futex", "comes back from futex on word, spuriously"),
        ("futex_order", "calls futex on gate, passing over 1 longer waiter"),
        ("weak_swap", "compares and swaps owner, and fails spuriously"),
    ],
)
def test_a_spurious_event_is_found_told_and_replayed(case, words, tmp_path):
    found = answer("explore", SPURIOUS, "-o", tmp_path, "--check=spurious", "--", case, status=1)
    (failure,) = found["failures"]
    told = [(line["action"], line["line"]) for line in failure["story"] if line["is_unusual"]]
    assert told == [(words, marked_line(SPURIOUS, case, "unusual"))]
    assert replay(failure["recording"])["outcome"] == failure["outcome"]


def test_loops_that_retry_come_to_an_end():
    assert answer("explore", SPURIOUS, "--check=all", "--schedules", 100)["schedules"] == 100


@pytest.mark.parametrize("program", ["heap", "sync", "own_allocator"])
def test_what_is_allowed_passes(program):
    found = answer("explore", FOLDER / f"{program}.c", "--schedules", 30)
    assert (found["checks"], found["memory_model"]) == (["heap", "sync"], "sc")
    assert (found["schedules"], found["complete"]) == (30, False)


def test_a_check_that_is_off_finds_nothing_and_a_pass_names_it(tmp_path):
    text = f'[program]\nsources = "{HEAP}"\nargs = "one_past"\n[explore]\ncheck = "all"\n'
    scenario = write(tmp_path / "it.toml", text + "schedules = 3")
    finished = cli("explore", scenario, "--check", "Sync, spurious")
    assert finished.status == 0
    assert "No failure in 3 schedules" in finished.stdout
    assert "Checks: sync, spurious. Not on: heap, races" in finished.stdout
    assert "Not tried: tso, c11" in finished.stdout
    found = ringprint.explore(SYNC, check=["heap"], schedules=3, args=["foreign_unlock"])
    assert (found.checks, found.failures) == (("heap",), ())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--check heap,race", 'Did you mean "races"'),
        ("--check heap,none", '"none" alone'),
        ("--check ,", "write one of"),
        ("--memory-model arm", "sc, tso, c11"),
    ],
)
def test_bad_options_are_refused(options, words):
    assert words in answer("explore", HEAP, *options.split(), status=2)["error"]["message"]


def test_the_first_runtime_searches_without_checks_and_refuses_them(tmp_path):
    options = write(tmp_path / "it.c", "int main(void) {}"), "--runtime", 1, "--schedules", 2
    assert answer("explore", *options)["checks"] == []
    refused = answer("explore", *options, "--check", "heap", status=2)
    assert "--check none" in refused["error"]["message"]
