"""What a report of ten million events costs in each format."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import ringprint
from measuring import scenario
from scale import MILLION, WITH_PEAK


def long_run(table):
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder, "locks")
        ringprint.record(scenario("locks", 5 * MILLION, order="sync"), recording)
        table.add("verify: processor time", _command("verify", recording)[0], unit=" s")
        for format in ("html", "perfetto", "dot"):
            path = Path(folder, format)
            seconds, peak = _command("report", recording, "--format", format, "-o", path)
            most = 10 if format == "html" else None
            table.add(f"{format}: processor time", seconds, unit=" s")
            table.add(f"{format}: size", path.stat().st_size / MILLION, most=most, unit=" MB")
            table.add(f"{format}: peak memory", peak, unit=" MiB")


def _command(*arguments):
    """Its seconds of processor time, and its peak memory in MiB."""
    before = _spent()
    command = [sys.executable, "-c", WITH_PEAK, *arguments]
    done = subprocess.run(command, check=True, capture_output=True)
    return _spent() - before, int(done.stdout.split()[-1]) / 1024


def _spent():
    times = os.times()
    return times.children_user + times.children_system
