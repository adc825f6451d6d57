"""Searches of long programs: the set-up runs once, and the limits follow the program."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import ringprint
from ringprint.base.halt import Halt
from ringprint.engines import prepare
from ringprint.scenario import resolve
from ringprint.search import exploration
from ringprint.search.sharing import search
from support import PROGRAMS, answer, cli, replay
from support.searches import failures, two_threads, with_expect

LOST_UPDATE = PROGRAMS / "bugs/lost_update.c"
LONG_SET_UP = PROGRAMS / "explore/long_set_up.c"


@pytest.mark.parametrize(("rounds", "model"), [(0, "sc"), (20_000, "tso"), (20_000, "c11")])
def test_each_schedule_finds_everything_as_the_set_up_left_it(tmp_path, rounds, model):
    program = Path(shutil.copy(LONG_SET_UP, tmp_path))
    scenario = with_expect(program, 'output = "set up\\ndone\\n"')
    options = "--schedules", 40, "--check", "all", "--memory-model", model
    found = answer("explore", scenario, *options, "--", rounds)
    assert found["schedules"] == 40
    assert found["steps"] < 40_000  # which is less than one set-up


def test_a_failure_after_a_long_set_up_replays_from_the_start(tmp_path):
    (failure,) = failures(LONG_SET_UP, "-o", tmp_path, "--", 20_000, "racy")
    assert "hits == 2" in failure["story"][-1]["source"]
    assert failure["preemptions"] == 1
    assert replay(failure)["output"] == "set up\n"


def test_a_program_that_starts_no_thread_runs_once():
    found = answer("explore", LONG_SET_UP, "--", 20_000, "alone")
    assert (found["steps"], found["set_up_steps"] // 1000) == (0, 40)


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(exploration, "DEFAULT_TIMEOUT_S", 1)
    monkeypatch.setattr(exploration, "FIRST_RUN_STEPS", 1_200_000)


def test_a_set_up_beyond_the_default_limit_raises_it(tmp_path, low_limits):
    found = ringprint.explore(LONG_SET_UP, tmp_path, args=["510000", "racy"])
    (failure,) = found.failures
    assert (failure.outcome.kind, found.step_limit) == ("assert", 2_000_000)
    assert failure.recorded.context.timeout_ms == 2000
    assert re.fullmatch(r"... 1,020,\d+ other steps", failure.story[0].action)
    assert failure.story[1].action == "reads hits = 0"


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Its threads take some 200,000 steps, and then may lose an update."""
    work = "static _Thread_local long own; for (int i = 0; i < 50000; i++) own++; hits++;"
    return two_threads(tmp_path_factory.mktemp("busy"), work, work, "int hits;")


def test_the_limit_follows_the_first_run_unless_it_is_given(busy, low_limits):
    assert ringprint.explore(busy, schedules=1).step_limit == 2_000_000
    assert ringprint.explore(busy, schedules=1, timeout=1).step_limit == 1_000_000


def finds(program, strategy, schedules):
    scenario = resolve(program, {"scheduler": "seeded"})
    return search(exploration.searcher_for(scenario, prepare(scenario), strategy), schedules).hits


def test_an_instruction_that_runs_often_keeps_its_choices_where_it_rarely_meets_a_thread(tmp_path):
    first = "for (int i = 0; i < 4000; i++) counts[i != 3000][0]++;"
    second = "while (counts[2][0] < 12000) counts[2][0]++, __sync_add_and_fetch(counts[0], 1);"
    check = "assert(counts[0][0] == 12001);"
    program = two_threads(tmp_path, first, second, "int counts[3][32];", check)
    assert finds(program, "random", 8)


def test_a_rare_call_of_a_busy_function_of_libcs_keeps_its_choices(tmp_path):
    shared = "pthread_mutex_t lock; long box[4], pair[4], ones[4] = {1, 1, 1}; volatile int n = 32;"
    busy = """for (int i = 0; i < 1500; i++)
        pthread_mutex_lock(&lock), memcpy(box, ones, n), pthread_mutex_unlock(&lock);
        pthread_barrier_wait(&both);"""
    shared += """pthread_barrier_t both;
        __attribute__((constructor)) void set_up(void) { pthread_barrier_init(&both, NULL, 2); }"""
    read = "long own[4]; memcpy(own, pair, n); assert(own[0] == own[2]);"
    program = two_threads(tmp_path, f"{busy} memcpy(pair, ones, n);", busy + read, shared)
    assert finds(program, "random", 12)


def test_the_strategy_still_steers_a_run_that_is_skimmed(tmp_path):
    work = """for (int i = 0, own = 0, now; i < 200000; i++, own = now)
        if ((now = ++n) > own + 1) turns++;"""
    program = two_threads(tmp_path, work, work, "atomic_int n, turns;", "assert(turns > 300);")
    assert finds(program, "pct", 3)  # which switches rarely, as a random walk does not


def test_the_heap_is_checked_at_steps_that_are_skimmed(tmp_path):
    work = "long *own = malloc(80000); for (int i = 0; i <= 10000; i++) own[i] = i;"
    program = two_threads(tmp_path, work, "")
    (failure,) = failures(program, "-o", tmp_path / "found", "--schedules", 1)
    assert failure["outcome"]["kind"] == replay(failure)["outcome"]["kind"] == "heap"


def test_a_plan_repeats_a_run_with_skimmed_steps_and_spins(tmp_path):
    work = """for (int i = 0; i < 800; i++) {
        while (atomic_exchange(&is_locked, 1)) while (is_locked) {}
        order = order * 31 + (long)pthread_self();
        is_locked = 0;
    }"""
    shared = "atomic_int is_locked; unsigned order;"
    program = two_threads(tmp_path, work, work, shared, "return 1 + order % 251;")
    (failure,) = failures(program, "-o", tmp_path / "found", "--schedules", 1)
    assert failure["preemptions"] > 0  # so the status is not that of every order
    assert replay(failure)["outcome"] == failure["outcome"]


def test_a_second_job_has_work_within_the_first_schedules(busy):
    scenario, news = resolve(busy, {"scheduler": "seeded"}), []
    searcher = exploration.searcher_for(scenario, prepare(scenario), "mix")
    searcher.search(range(1, 6, 2), 6, news.append, Halt())
    assert (news[-1].number, news[-1].is_over, news[-1].findings.schedules) == (1, True, 2)


def test_a_time_budget_takes_the_place_of_the_number_of_schedules(tmp_path):
    program = Path(shutil.copy(LONG_SET_UP, tmp_path))
    scenario = with_expect(program, "", 'args = ["0"]\n[explore]\nfor = "1h"')
    assert answer("explore", scenario, "--schedules", 3)["stopped"] is None
    for seconds in (0.001, 1, 4, 16, 64):  # how soon a schedule ends is up to the host
        found = answer("explore", scenario, "--for", seconds, status=None)
        if "error" not in found:
            break
        assert (found["exit_code"], "Raise --for" in found["error"]["message"]) == (3, True)
    assert (found["exit_code"], found["stopped"], found["complete"]) == (0, "time", False)
    assert found["schedules"] > 0
    assert found["seconds"] >= seconds


@pytest.mark.parametrize("duration", ["0", "soon", "nan", "999999h"])
def test_what_is_no_duration_is_refused(duration):
    finished = cli("explore", LOST_UPDATE, "--for", duration)
    assert (finished.status, "such as 90s" in finished.stderr) == (2, True)


@pytest.mark.parametrize("moment", [r": [\d,]{3,} schedules", "^shrinking"])
def test_an_interrupted_search_keeps_what_it_found(tmp_path, moment):
    pending = [KeyboardInterrupt]

    def progress(line):
        if pending and re.search(moment, line):
            raise pending.pop()

    options = {"keep_going": moment != "^shrinking", "time_limit": "1h", "jobs": 2}
    with pytest.raises(ringprint.SearchInterrupted) as interrupt:
        ringprint.explore(LOST_UPDATE, tmp_path, progress=progress, **options)
    (failure,) = interrupt.value.exploration.failures
    assert ringprint.load_recording(failure.recording).summary.outcome.kind == "assert"


def test_ctrl_c_says_what_was_covered_and_gives_no_answer():
    talkative = "from ringprint.cli import process, terminal as t; t._PLAIN_PROGRESS_S = 0; "
    command = [sys.executable, "-c", talkative + "process.main()"]
    words = ["explore", LONG_SET_UP, "--for", "1h", "--json", "--", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, *words], **pipes) as process:
        next(line for line in process.stderr if re.search(r": [1-9][\d,]* schedules", line))
        process.send_signal(signal.SIGINT)
        found = json.loads(process.communicate()[0])
    assert process.returncode == found["exit_code"] == 3
    assert (found["stopped"], found["error"]["kind"]) == ("interrupt", "no_answer")
    assert found["schedules"] > 0
