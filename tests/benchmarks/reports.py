"""What a report of ten million events costs in each format."""

import tempfile
from pathlib import Path

import ringprint
from measuring import MILLION, cost_of, scenario


def long_run(table):
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder, "locks")
        ringprint.record(scenario("locks", 5 * MILLION, order="sync"), recording)
        table.add("verify: processor time", cost_of("verify", recording).cpu_seconds, unit=" s")
        for format in ("html", "perfetto", "dot"):
            path = Path(folder, format)
            _, seconds, peak = cost_of("report", recording, "--format", format, "-o", path)
            most = 10 if format == "html" else None
            table.add(f"{format}: processor time", seconds, unit=" s")
            table.add(f"{format}: size", path.stat().st_size / MILLION, most=most, unit=" MB")
            table.add(f"{format}: peak memory", peak, unit=" MB")
