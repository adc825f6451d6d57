"""`explore` on Linux commands. tests/long/explored_commands.py has more bugs and languages."""

from random import Random

import pytest
import tomli_w
from ringprint.engines import prepare
from ringprint.engines.interleaved.machine import Stop
from ringprint.engines.interleaved.search.bench import Bench
from ringprint.engines.interleaved.search.shrinking import shrink
from ringprint.engines.interleaved.search.strategies import Knowledge
from ringprint.engines.interleaved.steering import Account, Guide
from ringprint.recording.ending import read_ending
from ringprint.scenario import resolve
from support import write
from support.command_searches import CLOCK, preempted_lines, replayed_failure
from support.linux import cc, marked


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return cc("searched.c", tmp_path_factory.mktemp("searched") / "searched", "-std=gnu2x")


def test_a_lost_update_is_shrunk_told_and_replayed(program, tmp_path):
    tables = {"command": {"argv": [str(program)]}, "expect": {"output": "2\n"}}
    scenario = write(tmp_path / "test.toml", tomli_w.dumps(tables))
    failure = replayed_failure(scenario, tmp_path, "output")
    assert failure.recorded.output == "1\n"
    assert preempted_lines(failure) == [marked("searched.c", "written")]
    actions = [line.action for line in failure.story if "total" in line.action]
    assert actions[:3] == [
        "reads total = 0",
        "is switched out before it writes total = 1",
        "reads total = 0",
    ]
    held = next(line for line in failure.story if line.is_preemption)
    assert held.stack[0].function == "add"
    assert all(line.before_event for line in failure.story if line.variable)
    assert "writes '1\\n' to descriptor 1" in " ".join(line.action for line in failure.story)


def test_a_read_has_no_value_until_it_is_made(tmp_path):
    failure = replayed_failure(cc("cleared.c", tmp_path / "cleared"), tmp_path)
    assert [line.action for line in failure.story if "current" in line.action][-3:] == [
        "is switched out before it reads current",
        "writes current = NULL",
        "reads current = NULL",
    ]


def test_a_correct_program_passes_and_a_rewound_run_equals_a_fresh_one(program):
    """It spins on more threads than vCPUs, sleeps, and signals, cancels and kills waiters."""
    options = {"args": ["correct"], "seed": 0, "slice": 20_000, "entropy": "seeded"}
    boot, knowledge = prepare(resolve(program, {**options, "clock": CLOCK})), Knowledge()
    with Bench(boot) as used, Bench(boot) as fresh:
        for seed in range(12):
            guide = knowledge.draw("mix", Random(seed))
            trial = used.run(guide)
            knowledge.learn(trial.account)
            assert trial.stop == Stop.END
            assert read_ending(trial.report, boot.image["command"]).status == 0
            assert not trial.account.is_free
        assert trial.account.plan
        assert fresh.run(Guide(guide.sites, trial.account.plan)) == trial
        assert not used.machine.ram.unlike(fresh.machine.ram)
        assert (used.machine.cpus() == fresh.machine.cpus()).all()


def test_shrinking_keeps_just_the_switches_that_are_needed():
    plan = tuple((turn, turn % 3) for turn in range(40))
    needed = (plan[7], plan[31])

    def attempt(guide):
        plan = guide.plan
        return Account(0, 3, 3, len(plan), False, plan, ()) if set(needed) <= set(plan) else None

    found = attempt(Guide(plan=plan))
    assert shrink(found, attempt, 600).plan == needed
    assert shrink(found, attempt, 0).plan == plan
