"""Real recordings for tests of the format: the goldens, and one long enough to fill frames."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

from ringprint.recording import open_recording

from support import PROGRAMS, record

GOLDENS = Path(__file__).resolve().parents[1] / "compat" / "d343157" / "stored"
_TEMPORARY = tempfile.gettempdir()  # before each test gets its own
LONG_OUTPUT = "".join(f"line {line}\n" for line in range(20000))


@functools.cache
def golden(name="paper"):
    """Not to be changed. `copy_of` gives a copy that may be."""
    return open_recording(GOLDENS / name)


@functools.cache
def long_recording():
    """About 60,000 events on two CPUs. Not to be changed."""
    folder = Path(tempfile.mkdtemp(dir=_TEMPORARY))
    atexit.register(shutil.rmtree, folder)
    record(PROGRAMS / "format/long.c", folder / "long", "--cpus", 2, "--order", "sync")
    return open_recording(folder / "long")


def busiest_cpu(recording):
    return max(range(recording.context.cpus), key=recording.event_count)


def copy_of(recording, path):
    return Path(shutil.copytree(recording.path, path))
