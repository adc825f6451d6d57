"""Bugs that take many preemptions. `make bench ARGS=deep` has them all, over many seeds."""

from dataclasses import replace

from ringprint.engines import prepare
from ringprint.pool import PoolChoice
from ringprint.scenario import resolve
from ringprint.search.exploration import searcher_for
from ringprint.search.sharing import search
from support import PROGRAMS
from support.searches import failures


def test_the_default_search_climbs_to_a_value_that_takes_many_switches(tmp_path):
    (failure,) = failures(PROGRAMS / "deep/leapfrog.c", "-o", tmp_path, "--schedules", 20_000)
    assert failure["outcome"]["kind"] == "assert"
    assert failure["preemptions"] >= 8


def test_a_first_failure_in_a_later_round_is_the_same_whatever_the_jobs():
    scenario = resolve(PROGRAMS / "deep/hasty_snapshot.c", {"scheduler": "seeded"})
    boot = prepare(scenario)
    for seed in range(20):
        seeded = replace(boot, context=boot.context.model_copy(update={"seed": seed}))
        searcher = searcher_for(scenario, seeded, "mix")
        alone = search(searcher, 4000)
        if alone.hits and alone.hits[0].round_start:
            break
    (hit,) = alone.hits
    assert hit.round_start
    assert search(searcher, 4000, PoolChoice(2)) == alone
    assert searcher.shrink(hit, hurried=True).preemptions >= 6
