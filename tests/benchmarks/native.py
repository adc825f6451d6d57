"""Recording, beside what a user would run in its place: the program itself, or ThreadSanitizer."""

import os
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

import ringprint
from measuring import PROGRAMS, scenario, timed


def against_native(table):
    """ringprint's time is the guest's own, and neither side counts its build."""
    ratios = []
    for name in PROGRAMS:
        ours = scenario(name)
        with tempfile.TemporaryDirectory() as folder:
            recorded = ringprint.record(ours, Path(folder, "rec")).guest_seconds
            native, sanitized = (_seconds(ours, folder, *f) for f in ((), ["-fsanitize=thread"]))
        table.add(f"{name}: native", native, unit=" s")
        table.add(f"{name}: record ÷ native", recorded / native)
        table.add(f"{name}: record ÷ ThreadSanitizer", recorded / sanitized)
        ratios.append((recorded / native, recorded / sanitized))
    to_native, to_sanitized = map(geometric_mean, zip(*ratios, strict=True))
    table.add("record ÷ native, geometric mean", to_native)
    table.add("record ÷ ThreadSanitizer, geometric mean", to_sanitized, most=1)


def _seconds(ours, folder, *flags):
    program = Path(folder, "program")
    subprocess.run(["cc", "-O2", "-g", "-pthread", *flags, ours.path, "-o", program], check=True)
    # With addresses as random as a recent Linux makes them, ThreadSanitizer may refuse to start.
    command = ["setarch", "--addr-no-randomize", program, *ours.program.args]
    quiet = {**os.environ, "TSAN_OPTIONS": "exitcode=0"}  # the amplifier races on purpose
    return timed(lambda: subprocess.run(command, env=quiet, capture_output=True, check=True))
