"""The rounds of stress.py for the interleaved engine. Each takes its number as its seed."""

import os
import subprocess
from contextlib import ExitStack
from unittest import mock

import subjects
from support import ROOT, answer, record, replay, tiny_images
from support.linux import PROGRAMS, cc


def _replay_elsewhere(seed, folder, recorded):
    """Of ten replays two are pinned to a core. One in fifty has an empty cache."""
    with ExitStack() as stack:
        if seed % 5 == 1:
            cores = os.sched_getaffinity(0)
            stack.callback(os.sched_setaffinity, 0, cores)
            os.sched_setaffinity(0, {min(cores)})
        if seed % 50 == 2:
            stack.enter_context(mock.patch.dict(os.environ, RINGPRINT_CACHE=str(folder / "empty")))
        assert replay(recorded)["output"] == recorded["output"]


def image(seed, folder):
    """Of ten rounds one has a disk, and in one a flipped bit has to be caught."""
    if seed % 10 == 3:
        files = {"kernel": tiny_images.disk_reader(), "disk": tiny_images.disk()}
        subject = tiny_images.scenario(folder, files=files, append="s", checkpoint_every=None)
    elif seed % 2:
        subject = subjects.ticker(folder, cpus=2 + seed % 3)
    else:
        keys = {"files": {"kernel": tiny_images.racers()}, "until": {"serial": "done"}}
        machine = {"machine": {"memory": "64M", "cpus": 2 + seed % 3}}
        subject = tiny_images.scenario(folder, tables=machine, checkpoint_every=None, **keys)
    recorded = record(subject, folder / "rec", "--seed", seed)
    assert recorded["outcome"]["status"] == 0
    _replay_elsewhere(seed, folder, recorded)
    if seed % 10 == 5:
        replay(recorded, "--perturb", f"memory:symbol=salt,bit={seed % 8}", status=1)


def image_search(seed, folder):
    bug = "lpdL"[seed % 4]
    _search(folder, subjects.drivers(folder, bug), seed, has_bug=bug.islower())


def command(seed, folder):
    program = subjects.command(folder, PROGRAMS / "racy.c")
    recorded = record(program, folder / "rec", "--seed", seed)
    assert (recorded["outcome"]["status"], recorded["console"]) == (0, "")
    _replay_elsewhere(seed, folder, recorded)
    return recorded["output"]


def command_search(seed, folder):
    has_bug = seed % 4 != 3
    program = subjects.command(folder, subjects.LOST_UPDATE, "-UFIXED" if has_bug else "-DFIXED")
    _search(folder, program, seed, has_bug=has_bug)


def _search(folder, subject, seed, *, has_bug):
    options = "-o", folder / "found", "--seed", seed, "--schedules", 1000 if has_bug else 50
    failures = answer("explore", subject, *options, status=int(has_bug))["failures"]
    assert len(failures) == has_bug
    for failure in failures:
        assert replay(failure["recording"])["outcome"] == failure["outcome"]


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
