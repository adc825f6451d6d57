"""Clears what QEMU's Multiboot loader leaves to chance.

It builds the guest's memory in a buffer that it does not zero, so bytes of its own heap reach the
gaps between segments and the ends of pages, and differ from boot to boot. Every run of such a
kernel therefore stops at its entry, where those bytes are set to zero.
"""

import struct
from collections.abc import Iterator

from ringprint.elf.kernels import Multiboot
from ringprint.engines.whole_machine.checkpoints import Watched
from ringprint.recording.contents import PAGE, program_counter

NOT_ENTERED = (
    "The firmware did not start the Multiboot kernel. Check the entry address in its header, and "
    "that the kernel fits in machine.memory."
)

_INFO = struct.Struct("<16x3I36xI")  # command line, number and table of modules, loader's name
_MODULE = struct.Struct("<3I")  # start, end, name; then a word that QEMU does not write


def clear_slack(machine: Watched, kernel: Multiboot) -> bool:
    """Whether there were such bytes. A replay that went astray is not at the entry, and is left."""
    state = machine.cpus()[0]
    if program_counter(state) != kernel.entry:
        return False
    memory = machine.ram.pages.data.cast("B")
    meant = [*kernel.loaded, *_passed(memory, int(state["rbx"]))]
    first = at = min(each.start for each in meant)
    has_changed = False
    for each in sorted(meant, key=lambda each: each.start):
        has_changed |= machine.ram.clear(range(at, each.start))
        at = max(at, each.stop)
    return machine.ram.clear(range(at, at + (first - at) % PAGE)) or has_changed


def _passed(memory: memoryview, info: int) -> Iterator[range]:
    """What the loader puts after the kernel."""

    def string(start: int) -> range:
        return range(start, start + bytes(memory[start : start + PAGE]).find(0) + 1)

    command_line, modules, table, loader = _INFO.unpack_from(memory, info)
    yield from map(string, (command_line, loader))
    if modules:
        start, end, name = _MODULE.unpack_from(memory, table)
        yield from (range(table, table + _MODULE.size), range(start, end), string(name))
