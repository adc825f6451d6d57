"""Chooses where a function counts down its budget, so that every cycle reaches a safepoint."""

import re
from collections import defaultdict
from dataclasses import dataclass

from ringprint.build import ir

_BRANCH = re.compile(rf"br i1 (%{ir.NAME}), label %({ir.NAME}), label %({ir.NAME})")
_PHI = re.compile(rf"%{ir.NAME} = phi ")


@dataclass(frozen=True)
class Latch:
    """The end of a loop's body, whose own branch also tests the budget.

    Under TCG a second branch would double the cost of a tight loop.
    """

    condition: str
    repeats_if: bool
    header: str
    detour: str  # where it goes on leaving, or with the budget spent: a tick, then the old branch


def place_ticks(function: ir.Function) -> tuple[set[str], dict[str, Latch]]:
    """The blocks that begin with a tick, and the latches by block. Adds the latches' detours."""
    blocks = {block.label: block for block in function.blocks}
    sources = defaultdict(list)
    for source, header in function.back_edges():
        sources[header].append(source)
    ticking: set[str] = set()
    latches: dict[str, Latch] = {}
    for header, labels in sources.items():
        if not all(_branches(blocks[label]) for label in labels):
            ticking.add(header)
            continue
        for label in labels:
            if label not in latches:  # else this edge leaves from its detour, which ticks
                latches[label] = _add_detour(function, blocks, label, header, len(latches))
                ticking.add(latches[label].detour)
    return ticking, latches


def _branches(block: ir.Block) -> bool:
    branch = _BRANCH.match(block.instructions[-1])
    return branch is not None and branch[2] != branch[3]


def _add_detour(
    function: ir.Function, blocks: dict[str, ir.Block], label: str, header: str, number: int
) -> Latch:
    block = blocks[label]
    detour = ir.Block(f"rp-detour-{number}", block.instructions[-1:])
    function.blocks.append(detour)
    incoming = re.compile(rf", %{re.escape(label)} \]")
    for successor in detour.successors:
        instructions = blocks[successor].instructions
        for place, text in enumerate(instructions):
            if not _PHI.match(text):
                continue
            operands = ir.split(text)
            (index,) = (n for n, operand in enumerate(operands) if incoming.search(operand))
            moved = incoming.sub(f", %{detour.label} ]", operands[index])
            if successor == header:
                operands.insert(index + 1, ir.split(moved, " ")[-1])
            else:
                operands[index] = moved
            instructions[place] = ", ".join(operands)
    condition, if_true = _BRANCH.findall(block.instructions[-1])[0][:2]
    return Latch(condition, if_true == header, header, detour.label)
