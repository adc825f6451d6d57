"""`explore` on unchanged Linux programs. It needs cc, c++, rustc, go and python3 on PATH."""

import json
import shutil
import signal
import subprocess
import sys

import pytest
import ringprint
import tomli_w
from ringprint.build.cache import cache_directory
from ringprint.engines.interleaved import boots
from ringprint.search import exploration
from support import DEADLINE_S, ROOT, answer, refusal, tiny_images, write
from support.clusters import Cluster
from support.command_searches import CLOCK, explore, preempted_lines, replayed_failure
from support.linux import PROGRAMS, cc, marked

BUGS = sorted((ROOT / "tests" / "programs" / "bugs").glob("*.c"))
# Each with its build, its status when it fails, and words that its story has.
FLAKY = {
    "cache.cpp": ("c++ -std=c++17 -g -pthread {source} -o {program}", 134, "pthread_mutex_lock"),
    "tickets.rs": ("rustc --test -g {source} -o {program}", 101, "NEXT"),
    "account.go": ("go build -o {program} {source}", 2, "main.balance"),
    "folder.py": (None, 1, "mkdir on '/tmp/work'"),
    "counter.sh": (None, 1, "writes '1\\n' to '/tmp/count'"),
}
# Each with how it fails, and words that its story has.
TALKING = {
    "pipe": ("assert", "is switched out before it writes"),
    "unix": ("assert", "calls connect, which fails with E"),
    "tcp": ("assert", "and gets 'head'"),
    "flock": ("deadlock", "waits for ever, in flock < lock_files"),
    "memory": ("exit", "is switched out before it writes"),
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return cc("searched.c", tmp_path_factory.mktemp("searched") / "searched", "-std=gnu2x")


@pytest.fixture(scope="module")
def talking(tmp_path_factory):
    return cc("talking.c", tmp_path_factory.mktemp("talking") / "talking", "-w")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("bug", BUGS, ids=lambda path: path.stem)
def test_a_planted_bug_is_found_and_replays_from_a_cold_boot(bug, seed, tmp_path, monkeypatch):
    (failure,) = explore(cc(bug, tmp_path / bug.stem), tmp_path, seed=seed).failures
    assert failure.outcome.kind != "timeout"
    monkeypatch.setattr(boots, "cached_within", lambda _folder, _size, _key, boot: boot())
    assert ringprint.replay(failure.recording).verdict == "match"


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


@pytest.mark.parametrize("case", TALKING)
def test_processes_that_talk(talking, tmp_path, case):
    failure, (kind, words) = replayed_failure(talking, tmp_path, case), TALKING[case]
    assert failure.outcome.kind == kind
    assert any(words in line.action for line in failure.story)
    assert not explore(talking, tmp_path, case, "mended", schedules=200).failures


def test_a_schedule_that_brings_the_kernel_down(talking, tmp_path):
    script = f"{talking} memory || echo c >/proc/sysrq-trigger"
    tables = {"command": {"argv": ["sh", "-c", script], "include": [str(talking)]}}
    scenario = write(tmp_path / "test.toml", tomli_w.dumps(tables))
    (failure,) = ringprint.explore(scenario, tmp_path / "found", clock=CLOCK).failures
    assert (failure.outcome.cause, failure.preemptions) == ("panic", 1)
    assert ringprint.replay(failure.recording).verdict == "match"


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


def test_a_first_schedule_that_is_only_long_is_no_failure(program, tmp_path, monkeypatch):
    monkeypatch.setattr(exploration, "FIRST_RUN_STEPS", 10**6)
    with pytest.raises(ringprint.NoAnswer, match="still at work after 25,000,000 instructions"):
        explore(program, tmp_path, "works")
    assert replayed_failure(program, tmp_path, "spins").outcome.kind == "timeout"


def test_a_cluster_finds_what_one_job_does(program, tmp_path):
    files = {"kernel": tiny_images.drivers()}
    image = tiny_images.scenario(tmp_path, files=files, append="p", until=None)
    searches = [(image, "--cpus", 2), (program, "--", "deadlock")]
    with Cluster(tmp_path / "cluster", {"RINGPRINT_CACHE": cache_directory()}) as cluster:
        cluster.add("alpha")
        for search in searches:
            here, there = (
                answer("explore", "-o", tmp_path / "found", "--force", *options, *search, status=1)
                for options in (
                    ["--clock", CLOCK],
                    ["--clock", CLOCK, "--cluster", cluster.address],
                )
            )
            assert (here["steps"], here["failures"]) == (there["steps"], there["failures"])


def test_a_search_ends_when_its_time_is_up(program):
    found = answer("explore", program, "--for", "20s", "--", "correct")
    assert (found["stopped"], found["failures"], found["complete"]) == ("time", [], False)
    assert found["schedules"] > 0


def test_ctrl_c_keeps_what_was_covered(program):
    command = [sys.executable, "-m", "ringprint", "explore", program, "--for", "1h", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--", "correct"], **pipes) as search:
        next(line for line in search.stderr if "schedules" in line and ": 0 " not in line)
        search.send_signal(signal.SIGINT)
        found = json.loads(search.communicate(timeout=DEADLINE_S)[0])
    assert (found["stopped"], found["schedules"] > 0) == ("interrupt", True)


@pytest.mark.parametrize("option", ["--check=races", "--memory-model=tso", "--strategy=exhaustive"])
def test_what_needs_hooks_is_refused(program, option):
    assert "ringprint-cc" in refusal("explore", program, option)


def test_a_command_with_one_thread_is_refused(program, tmp_path):
    with pytest.raises(ringprint.BadInput, match="only one schedule"):
        explore(program, tmp_path, "nothing")
