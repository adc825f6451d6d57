"""The engines that stress.py and injection.py cover, and something small to run on each."""

import functools
import tempfile
from enum import StrEnum
from pathlib import Path

import tomli_w
from support import PROGRAMS, tiny_images, write
from support.command_searches import CLOCK
from support.compiler import start
from support.linux import cc

CXX_COUNTER = PROGRAMS / "cxx" / "counter.cpp"
LOSSY = PROGRAMS / "cli" / "lossy.c"  # races, and prints how many updates it lost
LOST_UPDATE = PROGRAMS / "bugs" / "lost_update.c"  # races, and asserts. -DFIXED mends it


class Engine(StrEnum):
    C = "c"
    CXX = "c++"
    LINKED = "ringprint-cc"
    SEARCH = "search"
    EMBEDDED = "embedded-recorder"
    ONE_VCPU = "one-vcpu-image"
    INTERLEAVED = "interleaved-image"
    COMMAND = "linux-command"
    COMMAND_SEARCH = "linux-search"
    SWEEP = "sweep"


@functools.cache
def _built(build, source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        return build(source, Path(folder, "program"), *flags).read_bytes()


def _ringprint_cc(source, output, *flags):
    start("ringprint-cc", "-pthread", source, "-o", output, *flags, cwd=output.parent)
    return output


def _executable(folder, build, source, *flags):
    path = folder / source.stem
    path.write_bytes(_built(build, source, *flags))
    path.chmod(0o755)
    return path


def linked(folder):
    return _executable(folder, _ringprint_cc, LOSSY)


def command(folder, source=LOSSY, *flags):
    return _executable(folder, cc, source, *flags)


def ticker(folder, cpus):
    """An image that takes interrupts and faults, and in which `salt` is read again and again."""
    return tiny_images.scenario(folder, tables={"machine": {"memory": "64M", "cpus": cpus}})


def drivers(folder, bug):
    """An image for two vCPUs. programs/images/drivers.c lists its bugs."""
    tables = {
        "machine": {"memory": "64M", "cpus": 2},
        "record": {"clock": CLOCK},
        "expect": {"output_lacks": ["total 1"]},
        "explore": {"from": "begin"},
    }
    keys = {"files": {"kernel": tiny_images.drivers()}, "until": None, "checkpoint_every": None}
    return tiny_images.scenario(folder, tables=tables, append=bug, **keys)


def sweep(folder, seeds, *, of_command=False):
    """Each combination has the same fingerprint every time."""
    record = {"clock": CLOCK, "entropy": "seeded"}
    if of_command:
        subject = {"command": {"argv": [str(command(folder)), "1000"]}, "record": record}
    else:
        program = {"sources": [str(LOSSY)], "args": ["100"]}
        subject = {"program": program, "record": {"scheduler": "seeded", **record}}
    grid = {"sweep": {"record.seed": list(seeds)}, "measure": {"lost": r"lost (\d+)"}}
    return write(folder / "grid.toml", tomli_w.dumps(subject | grid))
