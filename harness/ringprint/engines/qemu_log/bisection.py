"""Finds the instruction that spreads a planted bit, with a clean and a perturbed replay abreast.

A replay cannot go back. So each round boots both again, goes to the last point at which they
were alike, and compares them at many points from there on.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, pairwise

import numpy as np

from ringprint.compare.narrowing import (
    MOST_LISTED,
    Change,
    Changes,
    Instruction,
    output_change,
    register_changes,
)
from ringprint.elf.kernel_symbols import KernelSymbols
from ringprint.engines.qemu_log.replayer import Player, Script, Stalled, finish
from ringprint.qemu.process import QemuProcess
from ringprint.recording.contents import PAGE, program_counter
from ringprint.recording.context import PlantedFault
from ringprint.recording.layout import REGISTERS

_MOST_POINTS = 96  # in a round. About here, more comparisons cost as much as the boots they save


def first_instruction(
    script: Script,
    fault: PlantedFault,
    symbols: KernelSymbols,
    progress: Callable[[str], None],
    *,
    spreads_at_once: bool,
) -> Instruction | None:
    """None if nothing but the bit ever differs. `spreads_at_once` is by the next checkpoint."""

    @contextmanager
    def booted() -> Iterator[_Pair]:
        with QemuProcess() as one, QemuProcess() as other:
            yield _Pair(Player(one, script), Player(other, script), script, fault, symbols)

    stops = script.stops[fault.event :]
    span = (stops[0], stops[1]) if spreads_at_once else None
    if span is None:
        progress("looking for the checkpoint by which the bit spreads")
        with booted() as pair:
            span = pair.parting(stops)
    while span and span[1] - span[0] > _MOST_POINTS:
        progress(f"narrowing down {span[1] - span[0]:,} instructions")
        with booted() as pair:
            span = pair.parting(_points(*span))
    if span is None:
        return None
    with booted() as pair:
        return pair.step_through(*span)


def _points(alike: int, unlike: int) -> list[int]:
    """As few as leave the same number of rounds to go."""
    length = unlike - alike
    parts = math.ceil(length ** (1 / math.ceil(math.log(length, _MOST_POINTS))))
    return [alike + length * part // parts for part in range(parts + 1)]


class _Pair:
    """Starts at the perturbation's checkpoint, with the bit planted on one side."""

    def __init__(
        self,
        clean: Player,
        perturbed: Player,
        script: Script,
        fault: PlantedFault,
        symbols: KernelSymbols,
    ) -> None:
        self._clean, self._perturbed = self._both = clean, perturbed
        self._aim, self._symbols, self._stops = fault, symbols, frozenset(script.stops)
        finish(*(player.go_to(script.stops[fault.event]) for player in self._both))
        perturbed.plant(fault)

    def parting(self, points: Sequence[int]) -> tuple[int, int] | None:
        """The first point where they differ and the one before. They are alike at points[0]."""
        self._go_to(points[0])
        for before, point in pairwise(points):
            try:
                self._go_to(point)
            except Stalled:
                return before, point
            if self._changes() != Changes():
                return before, point
        return None

    def step_through(self, alike: int, unlike: int) -> Instruction | None:
        self._go_to(alike)
        machine = self._clean.machine
        while (state := machine.cpu())["instructions"] <= unlike and not machine.has_ended:
            try:
                finish(*(player.step() for player in self._both))
                changes, stalled = self._changes(), False
            except Stalled:
                changes, stalled = Changes(), True
            if stalled or changes != Changes():
                count, pc = int(state["instructions"]), program_counter(state)
                name = self._symbols.name(pc)
                return Instruction(count, f"{pc:#x}", name, None, None, changes, stalled)
        return None

    def _go_to(self, instructions: int) -> None:
        """A count may have several states. Stepping into it gives the first, on both sides."""
        if instructions in self._stops:
            finish(*(player.go_to(instructions) for player in self._both))
            return
        finish(*(player.go_to(instructions - 1) for player in self._both))
        while self._clean.machine.instructions() < instructions:
            finish(*(player.step() for player in self._both))

    def _changes(self) -> Changes:
        """All that differs, but for the planted bit."""
        clean, perturbed = self._clean.machine, self._perturbed.machine
        was, now = clean.cpu(), perturbed.cpu()
        registers = register_changes(was, now, self._symbols)
        if self._aim.kind == "registers":
            name = REGISTERS[self._aim.address]
            if int(was[name]) ^ int(now[name]) == self._aim.value:
                registers = tuple(change for change in registers if change.what != name)
        unequal = clean.ram.unlike(perturbed.ram)
        pages = [page for page in unequal if next(self._bytes(page), None)]
        output = output_change(*(side.serial.read(side.serial.size) for side in (clean, perturbed)))
        memory = islice((change for page in pages for change in self._bytes(page)), MOST_LISTED)
        return Changes(registers, tuple(memory), len(pages), output)

    def _bytes(self, page: int) -> Iterator[Change]:
        fault = self._aim
        old, new = (player.machine.ram.pages[page].view("u1") for player in self._both)
        for offset in np.flatnonzero(old != new).tolist():
            address, was, now = page * PAGE + offset, int(old[offset]), int(new[offset])
            if ("memory", address, was ^ now) != (fault.kind, fault.address, fault.value):
                names = tuple(self._symbols.names_in(address, 1))
                yield Change(f"{address:#x}", f"{was:#04x}", f"{now:#04x}", names)
