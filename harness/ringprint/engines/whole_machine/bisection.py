"""Finds the instruction that spreads a planted bit, with a clean and a perturbed replay abreast.

A replay cannot go back. So each round boots both again, goes to the last point at which they
were alike, and compares them at many points from there on.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, pairwise
from typing import Any

import numpy as np

from ringprint.base.errors import NoAnswer
from ringprint.base.progress import Progress
from ringprint.compare.narrowing import (
    MOST_LISTED,
    Change,
    Changes,
    Instruction,
    output_change,
    register_changes,
)
from ringprint.elf.kernel_symbols import KernelSymbols
from ringprint.engines.whole_machine.checkpoints import Watched
from ringprint.engines.whole_machine.faults import plant
from ringprint.qemu.process import QemuProcess
from ringprint.recording.contents import PAGE, program_counter
from ringprint.recording.context import PlantedFault
from ringprint.recording.layout import REGISTERS

_MOST_POINTS = 96  # in a round. About here, more comparisons cost as much as the boots they save


class Pair(ABC):
    """A clean and a perturbed replay, from just after the bit was planted in the second."""

    def __init__(
        self, clean: Watched, perturbed: Watched, fault: PlantedFault, symbols: KernelSymbols
    ) -> None:
        self._machines, self._fault, self._symbols = (clean, perturbed), fault, symbols
        self._output = bytearray(), bytearray()
        plant(perturbed, fault)

    @abstractmethod
    def go_to(self, instructions: int) -> bool:
        """Takes both to that count. False if one of them could not be."""

    @abstractmethod
    def step_through(self, alike: int, unlike: int) -> Instruction | None:
        """The first instruction between those counts after which `changes` has any."""

    def parting(self, points: Sequence[int]) -> tuple[int, int] | None:
        """The first point where they differ and the one before. They are alike at points[0]."""
        self.return_to(points[0])
        for before, point in pairwise(points):
            if not self.go_to(point) or self.changes() != Changes():
                return before, point
        return None

    def return_to(self, instructions: int) -> None:
        """To a count that an earlier pair has reached."""
        if not self.go_to(instructions):
            raise unrepeatable()

    def changes(self) -> Changes:
        """All that differs, but for the planted bit."""
        fault, (clean, perturbed) = self._fault, self._machines
        was, now = clean.cpus(), perturbed.cpus()
        registers = register_changes(list(was), list(now), self._symbols)
        if fault.kind == "registers":
            name = REGISTERS[fault.address]
            if int(was[fault.cpu][name]) ^ int(now[fault.cpu][name]) == fault.value:
                registers = tuple(c for c in registers if (c.what, c.cpu or 0) != (name, fault.cpu))
        pages = [page for page in clean.ram.unlike(perturbed.ram) if next(self._bytes(page), None)]
        for machine, output in zip(self._machines, self._output, strict=True):
            output += b"".join(data for _, data in machine.take_output())
        memory = islice((change for page in pages for change in self._bytes(page)), MOST_LISTED)
        return Changes(
            registers, tuple(memory), len(pages), output_change(*map(bytes, self._output))
        )

    def _instruction(self, state: Any, cpu: int, changes: Changes, stalled: bool) -> Instruction:
        """The one that the vCPU in that state is about to execute."""
        count, pc = int(state["instructions"]), program_counter(state)
        name = self._symbols.name(pc)
        return Instruction(count, f"{pc:#x}", name, None, None, changes, stalled, cpu)

    def _bytes(self, page: int) -> Iterator[Change]:
        fault = self._fault
        old, new = (machine.ram.pages[page].view("u1") for machine in self._machines)
        for offset in np.flatnonzero(old != new).tolist():
            address, was, now = page * PAGE + offset, int(old[offset]), int(new[offset])
            if ("memory", address, was ^ now) != (fault.kind, fault.address, fault.value):
                names = tuple(self._symbols.names_in(address, 1))
                yield Change(f"{address:#x}", f"{was:#04x}", f"{now:#04x}", names)


def first_instruction(
    start_pair: Callable[[QemuProcess, QemuProcess], Pair],
    stops: Sequence[int],
    progress: Progress,
    *,
    spreads_at_once: bool,
) -> Instruction | None:
    """None if nothing but the bit ever differs.

    `stops` are the checkpoints' counts from the perturbation's on, and `spreads_at_once` is by the
    next of them.
    """

    @contextmanager
    def booted() -> Iterator[Pair]:
        with QemuProcess() as one, QemuProcess() as other:
            yield start_pair(one, other)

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


def unrepeatable() -> NoAnswer:
    return NoAnswer(
        "While looking for the first instruction that differs, QEMU could not repeat a part of the "
        "run that it had replayed before. Run the replay again."
    )


def _points(alike: int, unlike: int) -> list[int]:
    """As few as leave the same number of rounds to go."""
    length = unlike - alike
    parts = math.ceil(length ** (1 / math.ceil(math.log(length, _MOST_POINTS))))
    return [alike + length * part // parts for part in range(parts + 1)]
