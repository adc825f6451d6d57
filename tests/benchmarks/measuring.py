"""What the benchmarks share: their programs, and ratios taken side by side."""

import statistics
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from ringprint import load_scenario
from ringprint.build.kernel import build_kernel
from ringprint.build.program import build_program
from ringprint.engines import prepare

HERE = Path(__file__).resolve().parent
THREADS = 4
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
