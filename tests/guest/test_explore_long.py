"""Searches of long programs: the set-up runs once, and the limits follow the program."""

import shutil
from pathlib import Path

import pytest
from support import PROGRAMS, answer, replay
from support.searches import failures, with_expect

LONG_SET_UP = PROGRAMS / "explore/long_set_up.c"


@pytest.mark.parametrize("rounds", [0, 20_000])
def test_each_schedule_finds_everything_as_the_set_up_left_it(tmp_path, rounds):
    program = Path(shutil.copy(LONG_SET_UP, tmp_path))
    scenario = with_expect(program, 'output = "set up\\ndone\\n"')
    found = answer("explore", scenario, "--schedules", 40, "--", rounds)
    assert found["schedules"] == 40
    assert found["steps"] < 40_000  # which is less than one set-up


@pytest.mark.parametrize("rounds", [20_000, 510_000], ids=["told", "too long to tell"])
def test_a_failure_after_a_long_set_up_replays_from_the_start(tmp_path, rounds):
    (failure,) = failures(LONG_SET_UP, "-o", tmp_path, "--", rounds, "racy")
    assert "hits == 2" in failure["story"][-1]["source"]
    assert failure["preemptions"] == 1
    assert "starts thread 1" in [line["action"] for line in failure["story"]]
    assert replay(failure)["output"] == "set up\n"


def test_a_program_that_starts_no_thread_runs_once():
    assert answer("explore", LONG_SET_UP, "--", 20_000, "alone")["steps"] == 0
