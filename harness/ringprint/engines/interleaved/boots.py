"""A machine as it stands when its launcher is ready, from the cache where possible.

QEMU has state that it does not save, such as its TLBs and the order of its timers. So a machine
that has just been booted is not used either: it is saved too, and a new QEMU loads that. A hit and
a miss then differ only in where the snapshot's bytes came from.
"""

import struct
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import zstandard

from ringprint.base.errors import NoAnswer
from ringprint.base.progress import Progress, silent
from ringprint.base.text import printable
from ringprint.build.cache import cached_within, key_of, tree_key
from ringprint.engines.interleaved.machine import Machine, Stop
from ringprint.engines.interleaved.releases import plugin_for
from ringprint.engines.interleaved.setup import Setup
from ringprint.engines.whole_machine.pins import firmware
from ringprint.engines.whole_machine.ram import Ram
from ringprint.qemu.find import Qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording.contents import PAGE
from ringprint.recording.layout import CONSOLE

CACHE_FOLDER, CACHE_BYTES = "machines", 512 << 20

_STEP, _MAX_INSTRUCTIONS = 10**7, 10**10
_PANIC = b"end Kernel panic"  # after which Linux spins
_CONSOLE_TAIL = 2000
# A snapshot is a compressed series of pieces: QEMU's state, the console, and then RAM.
_PIECE = struct.Struct("=QQ")  # offset in RAM, size
_PIECE_PAGES = 256


def booted(process: QemuProcess, qemu: Qemu, setup: Setup, progress: Progress = silent) -> Machine:
    """Stopped at the launcher's READY, with the boot's console output yet to be taken."""
    machine = Machine(process, qemu, setup, is_blank="disk" not in setup.inputs)
    if "disk" in setup.inputs:  # which a snapshot does not hold, so none is ever used
        _boot(machine, progress)
        return machine

    def make() -> bytes:
        with QemuProcess() as other:
            return _snapshot(Machine(other, qemu, setup), progress)

    key = _key(qemu, machine.build, setup)
    snapshot = cached_within(CACHE_FOLDER, CACHE_BYTES, key, make) if machine.build else make()
    pieces = _pieces(snapshot)
    (_, state), (_, console) = next(pieces), next(pieces)
    machine.ram.load(pieces)
    machine.load_state(state, console)
    return machine


def _key(qemu: Qemu, build: str, setup: Setup) -> str:
    inputs = (part for name in sorted(setup.inputs) for part in (name, setup.inputs[name]))
    return key_of(
        build,
        repr(firmware(qemu, has_kernel=True)),
        plugin_for(qemu),
        tree_key(Path(__file__).parent),
        repr(replace(setup, inputs={})),
        *setup.options(),
        *inputs,
    )


def _boot(machine: Machine, progress: Progress) -> None:
    progress("Booting the guest's kernel")
    console, stop = b"", Stop.COUNT
    while stop == Stop.COUNT and machine.instructions < _MAX_INSTRUCTIONS and _PANIC not in console:
        stop = machine.run(machine.instructions + _STEP)
        console = machine.serial_tail(_CONSOLE_TAIL).replace(b"\r", b"")
    if stop != Stop.READY:
        raise NoAnswer(
            f"The guest's kernel did not start its first process in {machine.instructions:,} "
            "instructions. Check that it can boot an initrd on QEMU, or raise machine.memory. "
            f"Its console ends:\n{printable(console, lines=True)}"
        )


def _snapshot(machine: Machine, progress: Progress) -> bytes:
    _boot(machine, progress)
    console = b"".join(data for channel, data in machine.take_output() if channel == CONSOLE)
    packer, packed = zstandard.ZstdCompressor(level=1).compressobj(), []
    for offset, data in chain([(0, machine.save_state()), (0, console)], _in_use(machine.ram)):
        packed.append(packer.compress(_PIECE.pack(offset, len(data)) + data))
    return b"".join([*packed, packer.flush()])


def _in_use(ram: Ram) -> Iterator[tuple[int, bytes]]:
    """Runs of pages that are not all zero. The others stay holes, which cost nothing to hash."""
    for extent in ram.touched():
        for first in extent[::_PIECE_PAGES]:
            pages = ram.pages[first : min(first + _PIECE_PAGES, extent.stop)]
            edges = np.flatnonzero(np.diff(pages.any(axis=1), prepend=False, append=False))
            for start, stop in edges.reshape(-1, 2).tolist():
                yield (first + start) * PAGE, pages[start:stop].tobytes()


def _pieces(snapshot: bytes) -> Iterator[tuple[int, bytes]]:
    reader = zstandard.ZstdDecompressor().stream_reader(snapshot)
    while header := reader.read(_PIECE.size):
        offset, size = _PIECE.unpack(header)
        yield offset, reader.read(size)
