"""What the harness costs: start-up, hashing, and runs of 10 and 100 million events."""

import functools
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import ringprint
from blake3 import blake3
from measuring import (
    HERE,
    MILLION,
    PROGRAMS,
    THREADS,
    cost_of,
    discard,
    plain_boot,
    scenario,
    timed,
)
from ringprint.base.progress import silent
from ringprint.engines import prepare
from ringprint.engines.rings.dumps import time_dumps
from ringprint.engines.rings.session import run_guest
from ringprint.recording.layout import COMPONENTS
from ringprint.recording.recording import seconds_to_fingerprint


def start_up(table):
    command = [Path(sys.executable).with_name("ringprint"), "run", "paper"]
    bare = plain_boot(ringprint.load_scenario(HERE / "programs" / "nothing.c"))
    subprocess.run(command, check=True, capture_output=True)
    for _ in range(3):
        paper = timed(lambda: subprocess.run(command, check=True, capture_output=True))
        boots = timed(lambda: [run_guest(bare, discard) for _ in range(5)])
        table.add("run paper", paper, unit=" s")
        table.add("run paper ÷ five bare boots", paper / boots, most=3)


def cxx_start_up(table):
    def run(name):
        command = [Path(sys.executable).with_name("ringprint"), "run", HERE / "programs" / name]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True))

    run("nothing.cpp"), run("nothing.c")
    for _ in range(3):
        table.add("run, warm: C++ with streams ÷ C", run("nothing.cpp") / run("nothing.c"), most=2)


def checking(table):
    with tempfile.TemporaryDirectory() as folder:
        for label, samples in (("100", 35), ("10 million", 5 * MILLION)):
            path = Path(folder, str(samples))
            ringprint.record(scenario("locks", samples, order="sync"), path)
            recording = ringprint.load_recording(path)
            tree = seconds_to_fingerprint(recording)
            dumps = time_dumps(prepare(scenario("locks", 35, order="sync")), silent)
            table.add(f"dumping two memories ÷ two fingerprints, {label} events", dumps / tree / 2)
        table.add("fingerprinting 10 million events ÷ flat BLAKE3", tree / _flat(recording), most=3)


def _flat(recording):
    """Seconds to hash the same bytes with no tree."""
    hasher, streams = blake3(), itertools.product(range(recording.context.cpus), COMPONENTS)
    chunks = (chunk for cpu, lane in streams for chunk in recording.chunks(cpu, lane))
    return sum(timed(functools.partial(hasher.update, chunk)) for chunk in chunks)


def long_runs(table):
    short, long = _commands(10 * MILLION), _commands(100 * MILLION)
    for name, (seconds, _, megabytes) in long.items():
        table.add(f"{name}, 10 million events", short[name].seconds, unit=" s")
        table.add(f"{name}, 100 million events", seconds, unit=" s")
        ratio = seconds / short[name].seconds / 10
        table.add(f"{name}: time per event, 100 ÷ 10 million", ratio, most=1.3)
        table.add(f"{name}: harness memory, 100 million events", megabytes, most=400, unit=" MB")


def _commands(events):
    with tempfile.TemporaryDirectory() as folder:
        first, second = Path(folder, "a"), Path(folder, "b")
        options = ["--order=sync", "--cflags=-O2", "--timeout=3600", "--", THREADS, events // 2]
        commands = [
            ["record", PROGRAMS["locks"][0], "-o", first, *options],
            ["verify", first],
            ["replay", first, "-o", second],
            ["diff", first, second],
        ]
        return {command[0]: cost_of(*command) for command in commands}
