"""The schedule search: what it finds, what it hands over, and that neither depends on the boot."""

import shlex
import shutil
from pathlib import Path

import pytest
import ringprint
from ringprint.engines.searching import STRATEGIES
from support import PROGRAMS, answer, cli, record, replay, write
from support.searches import failures, two_threads, with_expect
from support.stories import C_CAUSES, check_story

BUGS = PROGRAMS / "bugs"
LEFT_BEHIND = PROGRAMS / "explore/left_behind.c"
# The fewest preemptions with which each of these can fail. No other needs more than 3.
FEWEST = {
    "aba": 1,
    "after_long_prelude": 1,
    "amid_long_work": 1,
    "between_stores_100": 1,
    "lock_cycle": 1,
    "lock_order": 1,
    "lost_update": 1,
    "missing_join": 0,
    "wait_holding_lock": 0,
}


@pytest.mark.parametrize("program", sorted(BUGS.glob("*.c")), ids=lambda path: path.stem)
def test_a_planted_bug_is_found_and_replays_and_its_twin_passes(program, tmp_path):
    found = answer("explore", program, "-o", tmp_path, "--schedules", 1000, status=1)
    (failure,) = found["failures"]
    assert found["schedules"] == failure["schedule"]
    assert failure["preemptions"] == FEWEST.get(program.stem, min(failure["preemptions"], 3))
    check_story(failure, C_CAUSES[program.stem])
    replayed = replay(failure["recording"])
    assert replayed["outcome"] == failure["outcome"]
    assert (replayed["outcome"]["kind"], replayed["outcome"]["status"]) != ("exit", 0)

    twin = answer("explore", program, "--cflags=-DFIXED", "--schedules", 100)
    assert (twin["schedules"], twin["failures"]) == (100, [])


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_gets_past_spins_to_the_bug(strategy):
    (failure,) = failures(BUGS / "behind_spin.c", "--strategy", strategy)
    assert failure["outcome"]["kind"] == "assert"


def test_the_story_names_the_preemption_and_ends_with_the_command(tmp_path):
    finished = cli("explore", BUGS / "lost_update.c", "-o", tmp_path / "a b")
    assert finished.status == 1
    story, _, passing = finished.stdout.partition("the nearest schedule that passes")
    assert "writes hits before thread" in passing
    assert "reads hits = 2" in passing
    lines = story.splitlines()
    (switch,) = (line for line in lines if "is switched out" in line)
    assert "lost_update.c:17  is switched out before it writes hits" in switch
    assert sum("reads hits = 0" in line for line in lines) == 2
    assert sum("writes hits = 1" in line for line in lines) == 2
    _, *command = shlex.split(passing.splitlines()[-1])
    assert command[0] == "replay"
    assert cli(*command).status == 0
    stored = ringprint.load_recording(command[1]).story.lines
    writes = [(each.variable, each.value) for each in stored if each.operation == "write"]
    assert writes == [("hits", "1")] * 2


def test_finding_nothing_says_how_much_was_searched(tmp_path):
    finished = cli("explore", two_threads(tmp_path, "", ""), "--schedules", 1234)
    assert finished.status == 0
    assert "No failure in 1,234 schedules" in finished.stdout
    assert "no proof" in finished.stdout


def test_failures_are_grouped_by_cause_whatever_the_jobs(tmp_path):
    program = two_threads(
        tmp_path,
        "stage = 1; stage = 2; stage = 3;",
        "int seen = stage;\n assert(seen != 1);\n *(seen == 2 ? NULL : &stage) = 0;\n",
        "int stage;",
    )
    schedules = 2107  # which is more than a round
    alone, shared = (
        answer("explore", program, "-k", "--schedules", schedules, "--jobs", jobs, status=1)
        for jobs in (1, 3)
    )
    assert alone["schedules"] == schedules
    assert sorted(each["outcome"]["kind"] for each in alone["failures"]) == ["assert", "fault"]
    assert all(each["count"] > 1 for each in alone["failures"])
    for result in (alone, shared):
        del result["seconds"]
        for failure in result["failures"]:
            del failure["recording"]
    assert alone == shared


def test_a_run_after_a_reset_equals_a_run_after_a_boot(tmp_path):
    write(tmp_path / "data", "abcdef")
    program = Path(shutil.copy(PROGRAMS / "explore/leave_traces.c", tmp_path))
    inputs = 'stdin = "data"\nfiles = ["data"]'
    fresh = record(with_expect(program, "", inputs), tmp_path / "rec", "--scheduler", "seeded")
    assert fresh["output"].startswith("0 0 7 0 3 ")
    scenario = with_expect(program, f'output = """{fresh["output"]}"""', inputs)
    # Under the check of the heap, blocks have other addresses.
    assert answer("explore", scenario, "--schedules", 50, "--check", "sync")["schedules"] == 50


def test_unexpected_output_is_a_failure(tmp_path):
    program = two_threads(tmp_path, 'puts("a");', 'fputs("!", stderr); puts("b");')
    (failure,) = failures(with_expect(program, r'output = "a\nb\n"'))
    assert [(each["name"], each["actual"]) for each in failure["unmet"]] == [("output", "b\na\n")]
    assert replay(failure["recording"])["output"] == "b\na\n"


def test_an_expected_status_is_no_failure_and_any_other_is(tmp_path):
    program = two_threads(tmp_path, "", "", at_end="return 3;")
    assert answer("explore", with_expect(program, "status = 3"))["failures"] == []
    program = two_threads(tmp_path, "last = 3;", "last = 0;", "int last;", "return last;")
    (failure,) = failures(with_expect(program, "status = 3"))
    assert failure["outcome"]["status"] == 0


@pytest.mark.parametrize("naps", [0, 1])
def test_harmless_phases_are_shrunk_away(naps):
    (failure,) = failures(PROGRAMS / "explore/bug_amid_phases.c", f"--cflags=-DNAPS={naps}")
    assert failure["preemptions_before"] > 100
    assert failure["preemptions"] == 1


@pytest.mark.parametrize("job", ["all-run", "work-long", "wake-late"])
def test_threads_that_main_leaves_behind_get_to_run(job):
    (failure,) = failures(LEFT_BEHIND, "-k", "--schedules", 40, "--", job)
    assert failure["outcome"]["kind"] == "assert"
    assert failure["count"] >= 30


@pytest.mark.parametrize("job", ["never-end", "beat", "watch"])
def test_waiting_for_them_makes_no_run_fail(job):
    searched = answer("explore", LEFT_BEHIND, "--schedules", 40, "--timeout", 0.02, "--", job)
    assert searched["schedules"] == 40


def test_threads_that_never_end_are_not_waited_for_long():
    searched = answer("explore", LEFT_BEHIND, "--schedules", 100, "--", "never-end")
    assert searched["steps"] < 100 * 10_000


def test_work_that_the_exit_cuts_off_is_still_missed(tmp_path):
    program = Path(shutil.copy(LEFT_BEHIND, tmp_path))
    (failure,) = failures(with_expect(program, 'output_contains = ["done"]', 'args = ["print"]'))
    assert replay(failure["recording"])["output"] == "closed\n"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("go = 1;", "for (int tries = 0; !go; tries++) assert(tries < 100);"),
        (
            "pthread_mutex_lock(&lock); pthread_mutex_unlock(&lock);",
            "assert(!pthread_mutex_trylock(&lock)); pthread_mutex_unlock(&lock);",
        ),
        ('strcpy(text, "bbbbbbbbbbbbbbbbbbbb");', 'assert(strspn(text, "b") % 20 == 0);'),
        (
            'puts("a"); memset(text, 98, 20);',
            'puts("b"); assert(strspn(text, "b") % 20 == 0);',
        ),
    ],
    ids=["a loop that gives up", "a lock that is tried", "a race inside libc", "after puts"],
)
def test_the_shortcuts_of_the_search_do_not_hide(tmp_path, first, second):
    shared = "atomic_int go; pthread_mutex_t lock; char text[21];"
    (failure,) = failures(two_threads(tmp_path, first, second, shared))
    assert failure["outcome"]["kind"] == "assert"


def test_a_generous_timeout_is_not_made_to_expire():
    assert answer("explore", PROGRAMS / "explore/generous_timeout.c")["failures"] == []


def test_an_earlier_search_is_replaced_only_by_force(tmp_path):
    program = BUGS / "lost_update.c"
    (failure,) = ringprint.explore(program, tmp_path).failures
    kept = write(tmp_path / "notes.txt", "mine")
    assert "--force" in answer("explore", program, "-o", tmp_path, status=2)["error"]["message"]
    assert Path(failure.recording).exists()
    answer("explore", program, "-o", tmp_path, "--force", "--cflags=-DFIXED", "--schedules", 9)
    assert list(tmp_path.iterdir()) == [kept]


@pytest.mark.parametrize(
    "option", ["--schedules=0", "--schedules=-1", "--strategy=best", "--scheduler=parallel"]
)
def test_bad_options_are_refused(option):
    refused = answer("explore", BUGS / "lost_update.c", option, status=2)
    assert refused["error"]["kind"] == "bad_input"


def test_an_image_is_refused():
    assert "[image]" in answer("explore", "relay", status=2)["error"]["message"]
