"""How soon `explore` finds the planted bugs in ordinary Linux executables, and how fast it runs."""

import subprocess
import time

from ringprint.base.scratch import scratch_folder
from ringprint.engines import prepare
from ringprint.scenario import resolve
from ringprint.search.exploration import searcher_for
from ringprint.search.sharing import search
from ringprint.search.subjects import COMMAND_SLICE
from search import BUGS, HERE, SCHEDULES, Score

SEEDS, TWIN_SCHEDULES = 3, 200


def _build(source, folder, *flags):
    program = folder / source.stem
    subprocess.run(["cc", "-g", "-pthread", *flags, source, "-o", program], check=True)
    return program


def _search(program, schedules, seed=0):
    fixed = {"slice": COMMAND_SLICE, "entropy": "seeded", "clock": "2030-01-01T00:00:00Z"}
    scenario = resolve(program, {**fixed, "seed": seed, "timeout": 10})
    return search(searcher_for(scenario, prepare(scenario), "mix"), schedules)


def bugs(table):
    scores, twin_failures = {}, 0
    with scratch_folder() as folder:
        for bug in BUGS:
            program = _build(bug, folder)
            hits = [_search(program, SCHEDULES, seed).hits for seed in range(SEEDS)]
            scores[bug] = Score(tuple(each[0].schedule + 1 if each else None for each in hits))
            twin = _search(_build(bug, folder, "-DFIXED"), TWIN_SCHEDULES)
            twin_failures += bool(twin.hits)
            verdict = "FAILS" if twin.hits else "passes"
            print(f"| {bug.stem} | {scores[bug]} | {scores[bug].worst:g} | {verdict} |", flush=True)
    always = sum(score.found == SEEDS for score in scores.values())
    table.add("bugs that every seed finds", always, least=32, unit="")
    table.add("twins that fail", twin_failures, most=0, unit="")


def rate(table, schedules=1000):
    with scratch_folder() as folder:
        program = _build(HERE.parent / "programs/bugs/lost_update.c", folder, "-DFIXED")
        loop = _build(HERE / "programs/fork_and_exec.c", folder)
        _search(program, 1)  # which warms the cache
        started = time.perf_counter()
        assert _search(program, schedules).schedules == schedules
        middle = time.perf_counter()
        subprocess.run([loop, str(schedules), program], check=True)
        searched, native = middle - started, time.perf_counter() - middle
    table.add("schedules a second, one job", schedules / searched, least=50, unit="")
    table.add("schedules ÷ native runs", native / searched, least=0.1)
