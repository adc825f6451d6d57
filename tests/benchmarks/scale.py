"""What the harness costs: start-up, hashing, and runs of 10 and 100 million events."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import ringprint
from blake3 import blake3
from measuring import HERE, PROGRAMS, THREADS, discard, plain_boot, scenario, timed
from ringprint.engines.rings.boot import command_line
from ringprint.engines.rings.session import drain, run_guest
from ringprint.engines.rings.transports import Qmp, Wire
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording.layout import COMPONENTS
from ringprint.recording.recording import empty_streams, fingerprint_of

MILLION = 1_000_000
# Runs a command, and ends with the harness's own peak memory in KiB, which leaves QEMU's out.
WITH_PEAK = """
import re, sys
from ringprint.cli.app import execute
status = execute(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


def start_up(table):
    command = [Path(sys.executable).with_name("ringprint"), "run", "paper"]
    bare = plain_boot(ringprint.load_scenario(HERE / "programs" / "nothing.c"))
    subprocess.run(command, check=True, capture_output=True)
    for _ in range(3):
        paper = timed(lambda: subprocess.run(command, check=True, capture_output=True))
        boots = timed(lambda: [run_guest(bare, discard) for _ in range(5)])
        table.add("run paper", paper, unit=" s")
        table.add("run paper ÷ five bare boots", paper / boots, most=4)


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
            tree, flat = _hash_both_ways(ringprint.load_recording(path))
            ratio = _dump_and_compare() / tree
            table.add(f"dumping both memories ÷ fingerprinting, {label} events", ratio)
        table.add("fingerprinting 10 million events ÷ flat BLAKE3", tree / flat, most=3)


def _hash_both_ways(recording):
    """Seconds to build the whole tree from the raw streams, and to hash the same bytes flat."""
    context = recording.context
    streams = empty_streams(recording.path, context.cpus, context.hash)
    flat_hasher, tree, flat = blake3(), 0, 0
    for cpu, lanes in enumerate(streams):
        for lane in COMPONENTS:
            for chunk in map(memoryview, recording.chunks(cpu, lane)):
                tree += timed(lambda: lanes[lane].absorb(chunk))  # noqa: B023
                flat += timed(lambda: flat_hasher.update(chunk))  # noqa: B023

    def finish():
        assert fingerprint_of(streams, context.hash).root == recording.fingerprint

    return tree + timed(finish), flat


def _dump_and_compare():
    """Seconds to save two finished guests' memories by QMP and compare them."""
    boot = plain_boot(ringprint.load_scenario(HERE / "programs" / "nothing.c"))
    with ExitStack() as stack:
        monitors = []
        for _ in range(2):
            process = stack.enter_context(QemuProcess())
            wire, monitor = Wire(process), Qmp(process)
            command = command_line(find_qemu(), boot, lambda _, c, p=process: p.file(c).path)
            process.start(
                [*command, *wire.options, *monitor.options, "-chardev", "null,id=console"]
            )
            monitor.connect()
            drain(wire, monitor, boot.context, discard, None)
            monitors.append(monitor)
        size, piece = boot.context.memory, 64 << 20
        return timed(
            lambda: [
                monitors[0].copy(start, piece) == monitors[1].copy(start, piece)
                for start in range(0, size, piece)
            ]
        )


def long_runs(table):
    short, long = _commands(10 * MILLION), _commands(100 * MILLION)
    for name, (seconds, megabytes) in long.items():
        table.add(f"{name}, 10 million events", short[name][0], unit=" s")
        table.add(f"{name}, 100 million events", seconds, unit=" s")
        ratio = seconds / short[name][0] / 10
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
        return {command[0]: _time_and_peak(command) for command in commands}


def _time_and_peak(command):
    lines = []
    whole = [sys.executable, "-c", WITH_PEAK, *map(str, command)]
    seconds = timed(lambda: lines.extend(subprocess.check_output(whole).splitlines()))
    return seconds, int(lines[-1]) * 1024 / MILLION
