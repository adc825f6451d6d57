"""The rounds of stress.py for the interleaved engine. Each takes its number as its seed."""

import os
import subprocess
from contextlib import ExitStack
from unittest import mock

from support import ROOT, record, replay, tiny_images
from support.linux import cc


def round_trip(seed, folder):
    """Of ten rounds one has a disk and two are pinned to a core. One in twenty replays cold."""
    if seed % 10 == 3:
        files = {"kernel": tiny_images.disk_reader(), "disk": tiny_images.disk()}
        subject = tiny_images.scenario(folder, files=files, append="s", checkpoint_every=None)
    else:
        subject = cc("racy.c", folder / "racy")
    recorded = record(subject, folder / "rec", "--seed", seed)
    assert (recorded["outcome"]["status"], recorded["console"]) == (0, "")
    with ExitStack() as stack:
        if seed % 5 == 1:
            cores = os.sched_getaffinity(0)
            stack.callback(os.sched_setaffinity, 0, cores)
            os.sched_setaffinity(0, {min(cores)})
        if seed % 20 == 2:
            stack.enter_context(mock.patch.dict(os.environ, RINGPRINT_CACHE=str(folder / "empty")))
        assert replay(recorded)["output"] == recorded["output"]
    return None if seed % 10 == 3 else recorded["output"]


def fine_slices(seed, folder):
    """Four processes that live in the kernel. Any complaint of Linux's is on the console."""
    script = ROOT / "scenarios" / "linux-race.sh"
    recorded = record(script, folder / "rec", "--seed", seed, "--slice", 100)
    assert (recorded["outcome"]["status"], recorded["console"], recorded["stderr"]) == (0, "", "")
    assert recorded["output"].endswith(" of 100\n")


def as_native(seed, folder):
    """Flag, string and atomic instructions, at slices of 1 to 10."""
    program = cc("instructions.c", folder / "instructions", "-O2", "-static")
    native = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    recorded = record(program, folder / "rec", "--seed", seed, "--slice", seed % 10 + 1)
    assert (recorded["outcome"]["status"], recorded["output"]) == (0, native)
