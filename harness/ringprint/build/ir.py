"""Just enough of LLVM 19's textual IR to add instructions to a function."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ringprint.base.errors import BadInput

NAME = r'(?:[-\w$.]+|"[^"]*")'
LOCAL = re.compile(f"%{NAME}")
_LABEL = re.compile(f"({NAME}):")
_TARGET = re.compile(f"label %({NAME})")
_PUNCTUATION = re.compile(r'"[^"]*"|[][(){}<>, ]')
_SCALAR_SIZES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "ptr": 8, "x86_fp80": 10}
_SCALAR_SIZES |= {"fp128": 16, "x86_mmx": 8}


@dataclass
class Block:
    label: str
    instructions: list[str] = field(default_factory=list)

    @property
    def successors(self) -> list[str]:
        """One for each edge: a switch may name a block several times."""
        return _TARGET.findall(self.instructions[-1])


@dataclass
class Function:
    header: str
    blocks: list[Block]

    def instructions(self) -> Iterator[str]:
        for block in self.blocks:
            yield from block.instructions

    def back_edges(self) -> list[tuple[str, str]]:
        """Those of a depth-first search, from block to block. Every cycle holds one."""
        successors = {block.label: block.successors for block in self.blocks}
        entry = self.blocks[0].label
        path, seen, edges = {entry: iter(successors[entry])}, {entry}, []
        while path:
            source = next(reversed(path))
            target = next(path[source], None)
            if target is None:
                path.popitem()
            elif target in path:
                edges.append((source, target))
            elif target not in seen:
                seen.add(target)
                path[target] = iter(successors[target])
        return edges

    def __str__(self) -> str:
        blocks = (f"{b.label}:\n  " + "\n  ".join(b.instructions) for b in self.blocks)
        return "\n".join([self.header, *blocks, "}"])


def parse(module: str) -> Iterator[str | Function]:
    """Each function of a module, and each line outside one."""
    lines = iter(module.split("\n"))
    for line in lines:
        yield Function(line, _parse_blocks(lines)) if line.startswith("define ") else line


def _parse_blocks(lines: Iterator[str]) -> list[Block]:
    blocks: list[Block] = []
    for line in lines:
        text = line.strip()
        if line == "}":
            break
        if label := _LABEL.match(line):
            blocks.append(Block(label[1]))
        elif text.startswith("]") or (line.startswith("    ") and not text.startswith("#dbg_")):
            blocks[-1].instructions[-1] += " " + text
        elif text:
            blocks[-1].instructions.append(text)
    return blocks


def split(text: str, separator: str = ",") -> list[str]:
    """Splits at the separators outside all brackets, and stops at a bracket that was not opened."""
    parts, start, depth, end = [], 0, 0, len(text)
    for mark in _PUNCTUATION.finditer(text):
        if mark[0] in "[({<":
            depth += 1
        elif mark[0] in "])}>":
            depth -= 1
            if depth < 0:
                end = mark.start()
                break
        elif mark[0] == separator and depth == 0:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:end].strip()]


def size_of(type_: str) -> int:
    """How many bytes a load or store of this type touches."""
    if type_ in _SCALAR_SIZES:
        return _SCALAR_SIZES[type_]
    if bits := re.fullmatch(r"(?:<(\d+) x )?i(\d+)>?", type_):
        return (int(bits[1] or 1) * int(bits[2]) + 7) // 8
    if repeated := re.fullmatch(r"[<\[](\d+) x (.+)[>\]]", type_):
        return int(repeated[1]) * size_of(repeated[2])
    if type_.startswith("{"):
        end = 0
        for member in split(type_[1:]):
            size = size_of(member)
            end += -end % min(16, 1 << (size - 1).bit_length()) + size
        return end
    raise BadInput(f"The program accesses memory as {type_}, a type that cannot be recorded.")
