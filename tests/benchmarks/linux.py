"""Verified replay of Linux, and narrowing, against QEMU's own replay. Needs `make linux-image`."""

import subprocess
import sys
import time

from measuring import timed
from ringprint import build_images, record
from ringprint.base.scratch import scratch_folder

MARKER = b"ringprint: done"
# First read when init starts, so each round of the search boots nearly all of Linux twice.
LATE_FLIP = "memory:symbol=envp_init"


def _qemu_alone(command):
    """Seconds until the marker, with nothing stopping or watching the guest."""
    started, output = time.perf_counter(), b""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as qemu:
        try:
            while MARKER not in output:
                piece = qemu.stdout.read1()
                assert piece, "QEMU ended early"
                output += piece
            return time.perf_counter() - started
        finally:
            qemu.terminate()  # which completes a log


def _replay(path, *options, status):
    """Seconds of the whole command, with Python's start and the recording's checks."""
    command = [sys.executable, "-m", "ringprint", "replay", path, *options]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return time.perf_counter() - started, done.stdout


def against_qemu(table):
    with scratch_folder() as folder:
        command = build_images("linux", folder / "images").command
        alone = _qemu_alone(command)
        path = folder / "rec"
        recording = timed(lambda: record("linux", path))
        unverified = _qemu_alone([word.replace("rr=record", "rr=replay") for word in command])
        verified, _ = _replay(path, status=0)
        narrowed, shown = _replay(path, "--perturb", LATE_FLIP, status=1)
        assert "First instruction that differs" in shown
    table.add("QEMU's own replay of Linux", unverified, unit=" s")
    table.add("recording Linux, against QEMU's own", recording / alone)
    table.add("verified replay, against QEMU's own", verified / unverified, most=1.5)
    table.add("narrowing to an instruction, against the same", narrowed / unverified, most=15)
