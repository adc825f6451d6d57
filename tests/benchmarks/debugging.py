"""How long gdb takes to go back, near the end of a run of a million events."""

import re
import statistics
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import ringprint
from measuring import HERE

SOURCE = HERE / "programs" / "calls.c"
EVENTS, STEPS = 10**6, 20
IMMEDIATE_MS = 100
# gdb starts a shell for this, which is timed alone too.
CLOCK = "shell date +@%s%N"


def going_back(table):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["cc", "-g", "-pthread", SOURCE, "-o", folder / "calls"], check=True)
        for kernel, program in (("ringprint", SOURCE), ("Linux", folder / "calls")):
            recorded = ringprint.record(program, folder / kernel, args=[str(EVENTS)], timeout=600)
            assert recorded.events >= EVENTS
            _measure(table, kernel, folder / kernel)


def _measure(table, kernel, recording):
    timed = [
        "echo",
        "reverse-continue",
        *["reverse-step"] * STEPS,
        "watch first",
        "reverse-continue",
    ]
    commands = [CLOCK, "tbreak call", *(word for each in timed for word in (CLOCK, each)), CLOCK]
    arguments = ["-nx", "-batch", *(word for command in commands for word in ("-ex", command))]
    with tempfile.TemporaryFile("w+") as output:
        started = time.time_ns()
        debugged = ringprint.debug_replay(recording, gdb_args=arguments, stdout=output.fileno())
        output.seek(0)
        text = output.read()
    assert debugged.replay.matches
    assert "Old value = 1\nNew value = 0" in text
    ready, *times = (int(stamp) for stamp in re.findall(r"^@(\d+)$", text, re.MULTILINE))
    idle, near, *steps, _, far = ((b - a) / 1e6 for a, b in pairwise(times))
    table.add(f"{kernel}: until gdb is ready", (ready - started) / 1e9, unit=" s")
    step = statistics.median(steps) - idle
    table.add(f"{kernel}: reverse-step", step, most=IMMEDIATE_MS, unit=" ms")
    table.add(f"{kernel}: the slowest of {STEPS}", max(steps) - idle, unit=" ms")
    table.add(f"{kernel}: back to a recent call", near - idle, unit=" ms")
    table.add(f"{kernel}: back to a write at the start", far / 1000, unit=" s")
