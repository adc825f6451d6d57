"""An exhaustive search reaches all that can happen, and says so only when it has."""

import math

import pytest
import ringprint
from ringprint.engines import prepare
from ringprint.engines.searching import Gap
from ringprint.recording.layout import OutcomeKind
from ringprint.scenario import resolve
from ringprint.scenario.model import Explore
from ringprint.search.exhaustive import exhaust
from ringprint.search.exploration import searcher_for, with_checks
from support import PROGRAMS, answer, cli, place_of, replay, write
from support.interleavings import THEMES, compare

CASES = PROGRAMS / "exhaustive/cases.c"
EXHAUSTIVE = ("explore", CASES, "--strategy", "exhaustive")


def findings_of(args, check=("heap", "sync"), preemptions=None):
    """With nothing shrunk or recorded."""
    scenario = resolve(CASES, {"args": args.split(), "scheduler": "seeded", "timeout": 1})
    boot = with_checks(prepare(scenario, for_command="explore"), Explore(check=check))
    searcher = searcher_for(scenario, boot, "exhaustive", preemptions=preemptions)
    return exhaust(searcher, 10_000, lambda _: None, None)


# One of each theme. Most programs of the last, with timed waits, have very many schedules.
@pytest.mark.parametrize("seed", [*range(len(THEMES) - 1), 167])
def test_it_reaches_what_every_interleaving_does(seed):
    assert compare(seed, check=("heap", "sync") if seed % 2 else ())


@pytest.mark.parametrize(("seed", "bound"), [(12, 0), (13, 1), (17, 1), (24, 2)])
def test_a_bound_loses_nothing_within_it(seed, bound):
    assert compare(seed, bound)


def test_threads_that_lock_once_take_one_schedule_for_each_order():
    run = cli(*EXHAUSTIVE, "--", "lockers", 5)
    assert run.status == 0
    assert f"All {math.factorial(5)} schedules pass" in run.stdout
    assert "Checks: heap, sync. Not on: races, spurious" in run.stdout
    assert "Memory model: sc." in run.stdout
    found = findings_of("lockers 4", check=("heap", "sync", "races", "spurious"))
    assert (found.schedules, found.coverage.repeats) == (math.factorial(4), 0)


@pytest.mark.parametrize(
    "name",
    ["tickets 3", "trylock", "naps", "pollers", "spinner-left", "watchdog", "generous", "cancel"],
)
def test_a_program_that_waits_is_covered(name):
    found = findings_of(name)
    assert (found.hits, found.coverage.is_finished, found.coverage.gaps) == ((), True, 0)
    assert found.schedules


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("twentieth", OutcomeKind.ASSERT),
        ("nap-order", OutcomeKind.ASSERT),
        ("brief", OutcomeKind.ASSERT),
        ("clock", OutcomeKind.ASSERT),
        ("signal", OutcomeKind.ASSERT),
        ("file", OutcomeKind.ASSERT),
        ("left-behind", OutcomeKind.ASSERT),
        ("last", OutcomeKind.ASSERT),
        ("freed", OutcomeKind.HEAP),
        ("dead-stack", OutcomeKind.HEAP),
        ("unmapped", OutcomeKind.FAULT),
        ("destroyed", OutcomeKind.MISUSE),
        ("livelock", OutcomeKind.TIMEOUT),
    ],
)
def test_each_kind_of_dependence_counts(name, outcome):
    assert [hit.symptom.outcome for hit in findings_of(name).hits] == [outcome]


def test_choices_other_than_who_runs_are_tried():
    assert not findings_of("no-while").hits
    assert findings_of("no-while", check=("spurious",)).hits


def test_a_join_that_is_under_way_is_seen():
    assert findings_of("two-joiners", check=()).hits


def test_an_exit_may_cut_output_short(tmp_path):
    scenario = (
        f'[program]\nsources = ["{CASES}"]\nargs = ["speaker"]\n[expect]\noutput = "spoken\\n"\n'
    )
    scenario += '[explore]\nstrategy = "exhaustive"\npreemptions = 3\n'
    result = ringprint.explore(write(tmp_path / "speaker.toml", scenario), tmp_path / "found")
    assert (result.preemptions, result.failures[0].recorded.output) == (3, "")


@pytest.mark.parametrize(
    ("name", "gap"),
    [
        ("counts-in-memory", Gap.LOOP),
        ("worker-left", Gap.LENGTH),
        ("strangers 64", Gap.THREADS),
        ("timed-spin", Gap.CLOCK),
        ("thread-local", Gap.UNSTOPPABLE),
    ],
)
def test_a_limit_is_owned_up_to(name, gap):
    found = findings_of(name)
    assert (found.hits, found.coverage.gaps) == ((), gap)


def test_a_search_with_a_gap_is_not_complete_and_names_the_loop():
    result = answer(*EXHAUSTIVE, "--", "counts")
    assert (result["complete"], result["complete_within_bound"]) == (False, False)
    assert place_of(CASES, "the loop that counts") in result["gaps"][0]


def test_a_search_that_is_cut_short_says_how_to_go_on():
    run = cli(*EXHAUSTIVE, "--schedules", 23, "--jobs", 2, "--", "lockers", 4)
    assert "not complete" in run.stdout and "a larger --schedules" in run.stdout
    assert answer(*EXHAUSTIVE, "--schedules", 24, "--", "lockers", 4)["complete"]
    timed = answer(*EXHAUSTIVE, "--for", "1s", "--", "lockers", 12)
    assert (timed["stopped"], timed["complete"]) == ("time", False)


def test_a_bound_that_left_something_out_is_not_complete():
    result = answer(*EXHAUSTIVE, "--preemptions", 1, "--", "flicker")
    assert (result["complete"], result["complete_within_bound"]) == (False, True)
    assert findings_of("flicker", preemptions=2).hits


def test_a_failure_is_shrunk_and_replays(tmp_path):
    """It needs a thread to go on at once after it yields, which no other strategy does."""
    (failure,) = answer(*EXHAUSTIVE, "-o", tmp_path, "--", "yield", status=1)["failures"]
    assert (failure["outcome"]["kind"], failure["preemptions"]) == ("assert", 1)
    assert any(line["action"] == "writes other = 1" for line in failure["story"])
    assert replay(failure)["verdict"] == "match"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--memory-model", "tso"), "tso is beyond an exhaustive search"),
        (("--preemptions", -1), "Give 0 to"),
        (("--strategy", "pct", "--preemptions", 1), "Add --strategy exhaustive"),
        (("--cluster", "tcp://127.0.0.1:1"), "Leave out --cluster"),
    ],
)
def test_what_it_cannot_do_is_refused(options, words):
    assert words in answer(*EXHAUSTIVE, *options, status=2)["error"]["message"]
