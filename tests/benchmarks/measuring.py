"""What the benchmarks share: their programs, and ratios taken side by side."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ringprint import load_scenario
from ringprint.build.kernel import build_kernel
from ringprint.build.program import build_program
from ringprint.engines import prepare

HERE = Path(__file__).resolve().parent
THREADS = 4
MILLION = 1_000_000
# Runs a command, and writes the harness's own peak memory in KiB to a file.
_WITH_PEAK = """
import re, sys
from ringprint.cli.process import main
with open(sys.argv.pop(1), "w") as file:
    try:
        main()
    finally:
        file.write(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
# Each amount of work keeps the plain run busy for a second or more on two host cores.
PROGRAMS = {
    "compute": (HERE / "programs" / "compute.c", 6_000_000),
    "locks": (HERE / "programs" / "locks.c", 2_000_000),
    "queue": (HERE / "programs" / "queue.c", 250_000),
    "stack": (HERE / "programs" / "stack.c", 12_000_000),
    "stencil": (HERE / "programs" / "stencil.c", 1000),
    "table": (HERE / "programs" / "table.c", 60_000_000),
    "amplifier": (HERE.parents[1] / "scenarios" / "amplifier.c", 30_000_000),
}


@dataclass
class Row:
    """One measure, with a sample from each round."""

    name: str
    most: float | None = None
    least: float | None = None
    unit: str = "×"
    samples: list[float] = field(default_factory=list)

    @property
    def median(self):
        return statistics.median(self.samples)

    @property
    def met(self):
        if self.most is not None:
            return self.median <= self.most
        return None if self.least is None else self.median >= self.least


class Table(dict):
    def add(self, name, sample, **properties):
        self.setdefault(name, Row(name, **properties)).samples.append(sample)


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # with QEMU's
    megabytes: float  # at the peak, without QEMU's


def cost_of(*arguments, statuses=(0,)):
    """Of one `ringprint` command."""
    with tempfile.NamedTemporaryFile("r") as peak:
        command = [sys.executable, "-c", _WITH_PEAK, peak.name, *map(str, arguments)]
        before = os.times()
        done = subprocess.run(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False
        )
        after = os.times()
        assert done.returncode in statuses, (arguments, done.stderr)
        spent = sum(after[2:4]) - sum(before[2:4])
        return Cost(after.elapsed - before.elapsed, spent, int(peak.read()) * 1024 / MILLION)


def scenario(name, work=None, **options):
    source, usual_work = PROGRAMS[name]
    arguments = [str(THREADS), str(work or usual_work)]
    settings = {"args": arguments, "cflags": ["-O2"], "timeout": 3600, **options}
    return load_scenario(source).with_options(**settings)


def plain_boot(scenario):
    """The same program without hooks, on the same kernel with recording compiled out."""
    program = scenario.program
    built = build_program(scenario.folder, program.sources, program.flags, None)
    return replace(prepare(scenario), kernel=build_kernel(recording=False), program=built.elf)


def discard(cpu, lane, data):
    pass
