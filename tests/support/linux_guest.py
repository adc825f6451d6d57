"""Runs a command under the launcher, on a bare Machine."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from ringprint.engines.interleaved.boots import booted
from ringprint.engines.interleaved.linux.debian import debian_kernel
from ringprint.engines.interleaved.linux.gather import gather
from ringprint.engines.interleaved.linux.launcher import (
    KERNEL_ARGUMENTS,
    launch_input,
    launcher_initrd,
)
from ringprint.engines.interleaved.machine import Stop
from ringprint.engines.interleaved.setup import Setup
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording.ending import read_ending
from ringprint.recording.layout import CONSOLE, REPORT, STDERR, STDOUT

EPOCH = 1_700_000_000
_MAX_INSTRUCTIONS = 3 * 10**9  # only so that a hang fails the test


@dataclass(frozen=True)
class Ran:
    stop: Stop
    instructions: int
    stdout: bytes
    stderr: bytes
    console: str
    report: bytes
    archive: bytes

    @cached_property
    def ending(self):
        return read_ending(self.report, self.archive)


def run(folder, *argv, include=(), env=None, stdin=b"", **options):
    return run_archive(gather(argv, include, env or {}, stdin, folder), **options)


def run_archive(archive, *, entropy=b"", cpus=4, memory=512 << 20, seed=1, slice=10_000):
    inputs = {"kernel": debian_kernel(), "initrd": launcher_initrd()}
    setup = Setup(inputs, KERNEL_ARGUMENTS, cpus, memory, has_launcher=True)
    with QemuProcess() as process:
        machine = booted(process, find_qemu(), setup)
        start = machine.instructions
        machine.give(launch_input(archive, EPOCH * 10**9, entropy))
        machine.interleave(seed, slice)
        stop = machine.run(start + _MAX_INSTRUCTIONS)
        output = defaultdict(bytes)
        for channel, data in machine.take_output():
            output[channel] += data
    console = output[CONSOLE].decode(errors="replace")
    streams = (output[STDOUT], output[STDERR], console, output[REPORT])
    return Ran(stop, machine.instructions - start, *streams, archive)
