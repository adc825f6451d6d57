"""`explore` on unchanged Linux programs. It needs cc, c++, rustc, go and python3 on PATH."""

import shutil
import subprocess

import pytest
import ringprint
from support import DEADLINE_S, ROOT
from support.command_searches import explore, preempted_lines, replayed_failure
from support.linux import PROGRAMS, cc, marked

BUGS = sorted((ROOT / "tests" / "programs" / "bugs").glob("*.c"))
# Each with its build, its status when it fails, and words that its story has.
FLAKY = {
    "cache.cpp": ("c++ -std=c++17 -g -pthread {source} -o {program}", 134, "pthread_mutex_lock"),
    "tickets.rs": ("rustc --test -g {source} -o {program}", 101, "NEXT"),
    "account.go": ("go build -o {program} {source}", 2, "main.balance"),
    "folder.py": (None, 1, "mkdir"),
    "counter.sh": (None, 1, "writes '1\\n'"),
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return cc("searched.c", tmp_path_factory.mktemp("searched") / "searched", "-std=gnu2x")


@pytest.mark.parametrize("bug", BUGS, ids=lambda path: path.stem)
def test_a_planted_bug_is_found(bug, tmp_path):
    assert replayed_failure(cc(bug, tmp_path / bug.stem), tmp_path).outcome.kind != "timeout"


@pytest.mark.parametrize("bug", BUGS, ids=lambda path: path.stem)
def test_a_corrected_twin_passes(bug, tmp_path):
    result = explore(cc(bug, tmp_path / bug.stem, "-DFIXED"), tmp_path, schedules=200)
    assert (result.schedules, result.failures) == (200, ())


@pytest.mark.parametrize("name", FLAKY)
def test_a_bug_in_another_language_is_found_and_told(name, tmp_path):
    source, program = PROGRAMS / "flaky" / name, tmp_path / "program"
    build, status, words = FLAKY[name]
    if build:
        command = [word.format(source=source, program=program) for word in build.split()]
        subprocess.run(command, check=True, timeout=DEADLINE_S)
    else:
        shutil.copy(source, program)
    failure = replayed_failure(program, tmp_path)
    assert failure.outcome.status == status
    assert any(words in line.action for line in failure.story)


def test_spins_signals_and_kills_fail_no_correct_program(program, tmp_path):
    result = explore(program, tmp_path, "correct", schedules=300, jobs=2)
    assert (result.schedules, result.failures) == (300, ())


def test_a_deadlock_says_where_each_thread_waits(program, tmp_path):
    failure = replayed_failure(program, tmp_path, "deadlock")
    stuck = [(each.file, each.line) for each in failure.story if "waits for ever" in each.action]
    assert (failure.outcome.kind, len(stuck)) == ("deadlock", 3)
    assert stuck.count(marked("searched.c", "stuck")) == 2


def test_a_livelock_ends_at_the_limit(program, tmp_path):
    failure = replayed_failure(program, tmp_path, "livelock", timeout=1)
    assert (failure.outcome.kind, failure.is_at_limit) == ("timeout", True)


@pytest.mark.parametrize(("case", "mark"), [("abort", "written"), ("shared", "shared")])
def test_a_lost_update_in_a_crowd_or_between_processes(program, tmp_path, case, mark):
    failure = replayed_failure(program, tmp_path, case)
    assert preempted_lines(failure) == [marked("searched.c", mark)]


@pytest.mark.parametrize("cpus", [1, 2, 8])
def test_any_number_of_vcpus_will_do(program, tmp_path, cpus):
    assert replayed_failure(program, tmp_path, "abort", cpus=cpus).preemptions == 1
    assert not explore(program, tmp_path, "correct", cpus=cpus, schedules=30).failures


def test_a_race_inside_a_shared_library(program, tmp_path):
    failure = replayed_failure(program, tmp_path, "library")
    assert failure.outcome.status == 3
    assert preempted_lines(failure) == [marked("searched.c", "split")]


def test_jobs_change_nothing_that_is_found(program, tmp_path):
    results = [
        explore(program, tmp_path, "abort", schedules=300, keep_going=True, jobs=jobs)
        for jobs in (1, 2)
    ]
    one, two = ((each.steps, [(f.schedule, f.count) for f in each.failures]) for each in results)
    assert one == two
    assert results[0].failures[0].count > 1


def test_a_command_with_one_thread_is_refused(program, tmp_path):
    with pytest.raises(ringprint.BadInput, match="only one schedule"):
        explore(program, tmp_path, "nothing")
