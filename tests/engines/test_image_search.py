"""`explore` on an unmodified image: programs/images/drivers.c, which has planted bugs."""

from random import Random

import pytest
import ringprint
from ringprint.engines import prepare
from ringprint.engines.interleaved.image_search.bench import Bench
from ringprint.engines.interleaved.image_search.strategies import Knowledge
from ringprint.scenario import resolve
from support import ROOT, answer, refusal, tiny_images
from support.command_searches import CLOCK
from support.linux import marked

SOURCE = ROOT / "tests" / "programs" / "images" / "drivers.c"


def scenario(folder, bug, start=None, **keys):
    tables = {
        "machine": {"memory": "64M", "cpus": 2},
        "record": {"clock": CLOCK},
        "expect": {"output_lacks": ["total 1"]},
        "explore": {"from": start} if start else {},
    }
    keys = {"files": {"kernel": tiny_images.drivers()}, "until": None, **keys}
    return tiny_images.scenario(folder, tables=tables, append=bug, checkpoint_every=None, **keys)


def failure_of(path, **options):
    (failure,) = ringprint.explore(path, path.parent / "found", schedules=300, **options).failures
    assert ringprint.replay(failure.recording).verdict == "match"
    return failure


def held_lines(failure):
    return [line.line for line in failure.story if line.is_preemption]


def test_a_lost_update_is_found_by_its_output_and_told(tmp_path):
    failure = failure_of(scenario(tmp_path, "l", {"serial": "begun"}, until={"serial": "done"}))
    assert [check.name for check in failure.unmet] == ["output_lacks"]
    assert held_lines(failure) == [marked(SOURCE, "lost")[1]]
    held = failure.story[0].thread
    assert [(line.thread == held, line.action) for line in failure.story[:5]] == [
        (True, "reads total = 0"),
        (True, "is held before it writes total = 1"),
        (False, "reads total = 0"),
        (False, "writes total = 1"),
        (True, "writes total = 1"),
    ]


@pytest.mark.parametrize(("bug", "start", "cause"), [("p", "begin", "panic"), ("r", None, None)])
def test_a_crash_that_takes_two_holds(tmp_path, bug, start, cause):
    failure = failure_of(scenario(tmp_path, bug, start))
    assert (failure.outcome.kind, failure.outcome.cause) == ("fault", cause)
    assert marked(SOURCE, "gone")[1] in held_lines(failure)
    assert failure.preemptions == 2


def test_a_deadlock_is_reported_in_json(tmp_path):
    options = "--from", "symbol:begin", "-o", tmp_path / "found"
    (failure,) = answer("explore", scenario(tmp_path, "d"), *options, status=1)["failures"]
    assert (failure["outcome"]["kind"], failure["preemptions"]) == ("deadlock", 1)


@pytest.mark.parametrize("bug", "LPD")
def test_a_mended_kernel_passes(tmp_path, bug):
    result = ringprint.explore(scenario(tmp_path, bug, "begin"), schedules=200)
    assert (result.schedules, result.failures) == (200, ())


def test_a_rewound_run_equals_a_fresh_one(tmp_path):
    """Of a kernel with interrupts, page faults and stale TLB entries, on four vCPUs."""
    keys = {"files": {"kernel": tiny_images.racers()}, "until": {"serial": "done"}}
    boot = prepare(resolve(scenario(tmp_path, "", **keys), {"cpus": 4}))
    with Bench(boot, "serial:booted") as used, Bench(boot, "serial:booted") as fresh:
        first = used.run(used.usual(), learns=True)
        knowledge = Knowledge(used.usual(), first.instructions, used.limit)
        knowledge.learn(first.conflicts)
        for seed in range(6):
            variation = knowledge.draw("pause", Random(seed))
            trial = used.run(variation, told=())
        assert trial.notes
        assert fresh.run(variation, told=()) == trial
        assert not used.machine.ram.unlike(fresh.machine.ram)
        assert (used.machine.cpus() == fresh.machine.cpus()).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--cpus", 1], "only one interleaving"),
        (["--strategy", "pct"], "Choose from mix, random, pause"),
        (["--check", "races"], "ringprint-cc"),
        (["--from", "symbol:begim"], "the nearest is 'begin'"),
        (["--from", "serial:never"], "ended or failed before it came to 'serial:never'"),
    ],
)
def test_what_cannot_be_searched_is_refused(tmp_path, options, words):
    assert words in refusal("explore", scenario(tmp_path, "L"), *options)


def test_only_an_image_has_a_start_and_most_need_one(tmp_path):
    assert "is for an [image]" in refusal("explore", "bank", "--from", "main")
    disk = tiny_images.scenario(tmp_path, files={"disk": tiny_images.disk()}, until=None)
    assert "say where the search begins" in refusal("explore", disk)
