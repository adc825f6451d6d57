"""A story has the steps that a failure depends on, and a schedule that passes."""

from dataclasses import replace

import pytest
import ringprint
from ringprint.engines import notes, prepare, runs
from ringprint.scenario import resolve
from support import PROGRAMS, cli, line_of
from support.models import MODELS
from support.searches import failures
from support.stories import C_CAUSES, check_story, check_weak_story

BUGS, OFFSET = PROGRAMS / "bugs", PROGRAMS / "explore/shared_offset.c"
PHASE = f"--cflags=-include {PROGRAMS / 'explore/harmless_phase.h'}"


@pytest.fixture(scope="module")
def shared_offset(tmp_path_factory):
    (failure,) = failures(OFFSET, "-o", tmp_path_factory.mktemp("found"))
    return failure


def test_the_other_threads_calls_on_a_descriptor_are_told(shared_offset):
    cause = "seeks to byte; seeks to byte; reads '(.)+' from descriptor 3; reads '(.)+' from"
    check_story(shared_offset, cause)
    reads = [line for line in shared_offset["story"] if line["operation"] == "read_call"]
    assert len({line["thread"] for line in reads}) == 2
    assert [frame["function"] for frame in reads[-1]["stack"]] == ["read", "fetch", "look_up"]
    rival = shared_offset["story"][reads[-1]["conflicts"][-1]]
    assert rival["thread"] != reads[-1]["thread"]


def test_the_heap_is_named_by_the_source_with_the_blocks_origin(shared_offset):
    (line,) = (each for each in shared_offset["story"] if each["variable"] == "reader->text[0]")
    (block,) = (each for each in shared_offset["blocks"] if each["name"] == line["block"])
    assert line["value"] in ("'b'", "'c'")
    assert (block["line"], block["size"]) == (line_of(OFFSET, "allocation"), 12)


def test_the_schedule_that_is_said_to_pass_does(shared_offset, tmp_path):
    failing = ringprint.load_recording(shared_offset["recording"])
    scenario = resolve(OFFSET, {"scheduler": "seeded"})
    plan = {"plan": failing.story.passing.plan}
    boot = replace(prepare(scenario), context=failing.context.model_copy(update=plan))
    recording, _ = runs.record(boot, scenario, tmp_path / "rec")
    assert (recording.summary.outcome.kind, recording.summary.outcome.status) == ("exit", 0)


def test_a_calls_line_points_to_its_event_and_the_stacks_are_shown(tmp_path):
    shown = cli("explore", BUGS / "wrong_lock.c", "-o", tmp_path).stdout
    assert "The call stacks of the key steps:\n  thread " in shown
    recording = ringprint.load_recording(tmp_path / "failure-1")
    calls = [line for line in recording.story.lines if line.operation in ("lock", "unlock")]
    assert len(calls) >= 4
    for line in calls:
        event = recording.event(*line.before_event)
        assert event.thread == line.thread
        assert event.describe(recording.symbols) == f"{line.operation} {line.variable}"


def test_a_million_harmless_steps_are_one_line():
    (failure,) = failures(BUGS / "sleep_for_join.c", PHASE)
    check_story(failure, r"^\.\.\. 1,000,0\d\d other steps$; " + C_CAUSES["sleep_for_join"])
    assert {line["variable"] for line in failure["story"]} == {"result", None}


def test_thinned_notes_keep_the_cause(monkeypatch):
    monkeypatch.setattr(notes, "_MOST_NOTES", 2000)
    (failure,) = failures(BUGS / "after_long_prelude.c")
    check_story(failure, C_CAUSES["after_long_prelude"])
    assert {line["variable"] for line in failure["story"]} == {"finished", None}


def test_a_stale_load_is_told_with_the_run_that_sees_the_newest_store():
    options = "--cflags=-O1", "--memory-model=c11", "--", "seqlock", "end_read"
    (failure,) = failures(MODELS / "structures.c", *options)
    check_weak_story(failure)
    check_story(failure, r"writes pair\[.\] = ; reads sequence = .*though thread 0 has stored")
    assert failure["passing"]["description"].endswith("and sees the newest store")


def test_a_value_that_waited_in_a_local_variable_is_told():
    (failure,) = failures(PROGRAMS / "explore/kept_in_a_local.c")
    check_story(failure, "reads limit = 0; an assertion failed; writes limit = 8; reads limit = 8")
