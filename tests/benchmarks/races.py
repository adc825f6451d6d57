"""What looking for races costs, in CPU time: `races` as a command, and the check in a search."""

import os
import statistics
from dataclasses import replace

from measuring import HERE, PROGRAMS, THREADS, cost_of
from ringprint.base.scratch import scratch_folder
from ringprint.search.exploration import search
from search import TEN_THREADS, searcher

SHARE_OF_WORK = 10
CHURN = HERE / "programs" / "thread_churn.c"
# With their arguments, and how many schedules take a few seconds.
SEARCHED = {
    "ten threads": (TEN_THREADS, [], 6000),
    "contended locks": (PROGRAMS["locks"][0], ["3", "100"], 1000),
    "bounded queue": (PROGRAMS["queue"][0], ["4", "50"], 1000),
    "lock-free stack": (PROGRAMS["stack"][0], ["3", "100"], 1000),
    "stencil": (PROGRAMS["stencil"][0], ["2", "1"], 6),
}


def _record_and_look(source, *arguments, options=()):
    with scratch_folder() as folder:
        flags = source, "--cflags=-O2", "--timeout", 3600, *options
        cost_of("build", *flags, "-o", folder / "built")  # which warms the cache
        recording = cost_of("record", *flags, "-o", folder / "rec", "--", *arguments)
        looking = cost_of("races", folder / "rec", statuses=(0, 1))
        return recording.cpu_seconds, looking.cpu_seconds, looking.megabytes


def against_recording(table):
    _record_and_look(CHURN, 1)
    ratios = []
    for name, (source, work) in PROGRAMS.items():
        recording, looking, _ = _record_and_look(source, THREADS, work // SHARE_OF_WORK)
        ratios.append(looking / recording)
        table.add(f"{name}: races ÷ record", ratios[-1], most=3)
    table.add("geometric mean", statistics.geometric_mean(ratios), most=3)

    (_, few, small), (recording, many, large) = (_record_and_look(CHURN, n) for n in (8000, 80_000))
    table.add("8,000 threads in turn: races", few, unit=" s")
    table.add("8,000 threads in turn: peak memory", small, unit=" MB")
    table.add("80,000 threads: races ÷ record", many / recording, most=3)
    table.add("80,000 threads ÷ 8,000: time", many / few, most=10)
    table.add("80,000 threads ÷ 8,000: peak memory", large / small, most=1.2)


def _schedules_time(unchecked, checks, schedules):
    """Without the boot and the first schedule, which translates the program."""
    context = unchecked.boot.context.model_copy(update={"checks": checks})
    checked, times = replace(unchecked, boot=replace(unchecked.boot, context=context)), []
    for count in (1, schedules):
        before = os.times()
        assert not search(checked, count).hits
        times.append(sum(os.times()[:4]) - sum(before[:4]))
    return times[1] - times[0]


def in_every_schedule(table):
    for name, (source, arguments, schedules) in SEARCHED.items():
        unchecked = searcher(source, args=arguments, timeout=60)
        without, checked = (_schedules_time(unchecked, c, schedules) for c in ((), ("races",)))
        table.add(f"{name}: a schedule", without / schedules * 1000, unit=" ms")
        table.add(f"{name}: with --check races ÷ without", checked / without, most=2)
