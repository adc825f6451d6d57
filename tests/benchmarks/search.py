"""How soon each strategy finds the planted bugs, and how many schedules run in a second."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from ringprint.engines import prepare
from ringprint.engines.searching import STRATEGIES
from ringprint.pool import PoolChoice
from ringprint.scenario import resolve
from ringprint.scenario.model import Explore
from ringprint.search.exploration import searcher_for, with_checks
from ringprint.search.sharing import search

HERE = Path(__file__).resolve().parent
BUGS = sorted((HERE.parent / "programs/bugs").glob("*.c"))
DEEP = sorted((HERE.parent / "programs/deep").glob("*.c"))
DEEP_SCHEDULES, DEEP_SEEDS = 100_000, 5
TEN_THREADS = HERE / "programs/ten_threads.c"
ALLOCATOR = HERE / "programs/allocator.c"
SCHEDULES, SEEDS, NATIVE_RUNS = 1000, 20, 200
NATIVE_DEADLINE_S = 0.5  # after which a native run counts as deadlocked


@dataclass(frozen=True)
class Score:
    """For each seed, the schedule that found the bug, or None."""

    found_at: tuple[int | None, ...]

    @property
    def found(self):
        return sum(at is not None for at in self.found_at)

    @property
    def median(self):
        return statistics.median(at or float("inf") for at in self.found_at)

    @property
    def worst(self):
        return max(at or float("inf") for at in self.found_at)

    def __str__(self):
        median = "-" if self.median == float("inf") else f"{self.median:g}"
        seeds = len(self.found_at)
        return median if self.found == seeds else f"{median} ({self.found}/{seeds})"


@dataclass(frozen=True)
class Row:
    bug: str
    scores: dict[str, Score]  # by strategy
    twin_failures: int  # under the default strategy
    native_at: int | None  # the first native run that failed


def searcher(program, strategy="mix", check=None, **options):
    scenario = resolve(program, {"scheduler": "seeded", **options})
    return searcher_for(scenario, with_checks(prepare(scenario), Explore(check=check)), strategy)


def score(program, strategy="mix", seeds=SEEDS, schedules=SCHEDULES, **options):
    unseeded, found_at = searcher(program, strategy, **options), []
    for seed in range(seeds):
        context = unseeded.boot.context.model_copy(update={"seed": seed})
        hits = search(
            replace(unseeded, boot=replace(unseeded.boot, context=context)), schedules
        ).hits
        found_at.append(hits[0].schedule + 1 if hits else None)
    return Score(tuple(found_at))


def build_native(program, folder):
    binary = Path(folder) / program.stem
    command = [sys.executable, "-m", "ziglang", "cc", "-O0", "-fno-sanitize=all", "-pthread"]
    subprocess.run([*command, program, "-o", binary], check=True, capture_output=True)
    return binary


def native_failure(program, runs=NATIVE_RUNS):
    """The first of so many native runs that fails or hangs, or None."""
    with tempfile.TemporaryDirectory() as folder:
        binary = build_native(program, folder)
        for run in range(1, runs + 1):
            try:
                subprocess.run(
                    binary, cwd=folder, capture_output=True, timeout=NATIVE_DEADLINE_S, check=True
                )
            except subprocess.SubprocessError:
                return run
    return None


SAMPLING = tuple(name for name in STRATEGIES if name != "exhaustive")


def measure_bugs(programs=BUGS, strategies=SAMPLING, seeds=SEEDS, other_seeds=5):
    """Yields a row for each program. Strategies other than the default get `other_seeds`."""
    for program in programs:
        yield Row(
            program.stem,
            {
                strategy: score(program, strategy, seeds if strategy == "mix" else other_seeds)
                for strategy in strategies
            },
            score(program, seeds=1, defines=["FIXED"]).found,
            native_failure(program),
        )


def bug_table(rows):
    """Markdown. A cell is the median schedule that found the bug, and the seeds if some missed."""
    rows = list(rows)
    strategies = list(rows[0].scores)
    lines = [["bug", *strategies, "mix, worst", "twin", "native"], ["---"] * (len(strategies) + 4)]
    lines += [
        [
            row.bug,
            *map(str, row.scores.values()),
            f"{row.scores['mix'].worst:g}",
            "FAILS" if row.twin_failures else "passes",
            str(row.native_at or "-"),
        ]
        for row in rows
    ]
    always = [sum(row.scores[name].worst <= SCHEDULES for row in rows) for name in strategies]
    natively = sum(row.native_at is not None for row in rows)
    lines.append([f"always found, of {len(rows)}", *map(str, always), "", "", str(natively)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def schedules_a_second(jobs=1, schedules=100_000):
    """From the start of the first process or boot to the end of the last."""
    ready = searcher(TEN_THREADS)
    started = time.perf_counter()
    findings = search(ready, schedules, PoolChoice(jobs))
    seconds = time.perf_counter() - started
    assert findings.schedules == schedules
    assert not findings.hits
    return schedules / seconds


def side_by_side_a_second(schedules=50_000):
    """Two QEMUs at once with no pool: the most that two jobs could reach on this machine."""
    ready = searcher(TEN_THREADS)
    started = time.perf_counter()
    with ThreadPoolExecutor(2) as threads:
        done = sum(each.schedules for each in threads.map(search, [ready] * 2, [schedules] * 2))
    return done / (time.perf_counter() - started)


def native_runs_a_second(runs=2000):
    with tempfile.TemporaryDirectory() as folder:
        loop = build_native(HERE / "programs/fork_and_exec.c", folder)
        binary = build_native(TEN_THREADS, folder)
        started = time.perf_counter()
        subprocess.run([loop, str(runs), binary], check=True)
        return runs / (time.perf_counter() - started)


def rate(table):
    searched, native = schedules_a_second(), native_runs_a_second()
    table.add("schedules a second, one job", searched, unit="")
    table.add("native runs a second", native, unit="")
    table.add("schedules ÷ native runs", searched / native, least=15)
    table.add("two jobs ÷ one job", schedules_a_second(jobs=2) / searched, least=1.7)
    table.add("two bare QEMUs ÷ one job", side_by_side_a_second() / searched)


def long_schedules_a_second(schedules, **options):
    ready = searcher(ALLOCATOR, **options)
    started = time.perf_counter()
    findings = search(ready, schedules)
    seconds = time.perf_counter() - started
    assert findings.schedules == schedules
    assert not findings.hits
    return schedules / seconds


def long_rate(table):
    """Run-time 1 is the kernel and the C library of the first release. It has no checks."""
    now, before = long_schedules_a_second(90), long_schedules_a_second(27, runtime=1)
    table.add("long schedules a second", now, unit="")
    table.add("long schedules a second, run-time 1", before, unit="")
    table.add("long schedules ÷ run-time 1's", now / before, least=5)


def seconds_of_search(program, check, schedules):
    ready = searcher(HERE / f"programs/{program}.c", check=check)
    started = time.perf_counter()
    assert search(ready, schedules).schedules == schedules
    return time.perf_counter() - started


def checks(table):
    for program, schedules in (("ten_threads", 10_000), ("messages", 1000), ("array", 1000)):
        unchecked = seconds_of_search(program, "none", schedules)
        for check in ("heap,sync", "heap,sync,spurious"):
            checked = seconds_of_search(program, check, schedules)
            table.add(f"{program}: {check} ÷ none", checked / unchecked)


def bugs(table):
    rows = list(measure_bugs())
    print(bug_table(rows))
    mixed = Score(tuple(at for row in rows for at in row.scores["mix"].found_at))
    table.add("schedules to a bug, median", mixed.median, most=20, unit="")
    table.add("schedules to a bug, worst", min(mixed.worst, SCHEDULES + 1), most=SCHEDULES, unit="")
    table.add("twins that fail", sum(row.twin_failures for row in rows), most=0, unit="")


def cpu_seconds():
    return sum(os.times()[:4])


def deep(table):
    """The bugs that take three threads and five preemptions or more, under the default strategy."""
    for program in DEEP:
        searcher(program)  # so that the build is not counted
        started = cpu_seconds()
        found = score(program, seeds=DEEP_SEEDS, schedules=DEEP_SCHEDULES)
        seconds = (cpu_seconds() - started) / DEEP_SEEDS
        worst = min(found.worst, DEEP_SCHEDULES + 1)
        twin = score(program, seeds=1, schedules=DEEP_SCHEDULES // 10, defines=["FIXED"])
        table.add(f"{program.stem}: schedules, median", min(found.median, worst), unit="")
        table.add(f"{program.stem}: schedules, worst", worst, most=DEEP_SCHEDULES, unit="")
        table.add(f"{program.stem}: CPU seconds, mean", seconds, most=60, unit="")
        table.add(f"{program.stem}: failures of the twin", twin.found, most=0, unit="")
