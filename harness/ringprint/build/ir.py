"""Just enough of LLVM 19's textual IR to add instructions to a function."""

import functools
import itertools
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self

from ringprint.base.errors import BadInput

NAME = r'(?:[-\w$.]+|"[^"]*")'
LOCAL = re.compile(f"%{NAME}")
LOCATION = re.compile(r", !dbg !\d+")
OWN = "%rp-own-"  # starts the name of a temporary that no other thread learns of
_CALL = re.compile(
    rf'(?:(%{NAME}) = )?(?:(?:must|no)?tail )?call (?:[^"@]|%"[^"]*")*?([@%]{NAME})\((.*)'
)
_NUMBERED_PARAMETER = re.compile(r'"[^"]*"| %(\d+)(?=[,)])')
_ESCAPE = re.compile(r"\\(\\|[0-9A-F]{2})")
_NODE = re.compile(
    r"^!(\d+) = (?:distinct )?!DI(?:Location|Subprogram|Lexical\w+|File)\((.*)", re.M
)
_SEGMENT_SPACES = {
    "ptr addrspace(256)": "gs",
    "ptr addrspace(257)": "fs",
    "ptr addrspace(258)": "ss",
}
_LABEL = re.compile(f"({NAME}):")
_TARGET = re.compile(f"label %({NAME})")
_PUNCTUATION = re.compile(r'"[^"]*"|[][(){}<>, ]')
_SCALAR_SIZES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "ptr": 8, "x86_fp80": 10}
_SCALAR_SIZES |= {"fp128": 16, "x86_mmx": 8, "ptr addrspace(270)": 4, "ptr addrspace(271)": 4}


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

    @functools.cached_property
    def uses_thread_block(self) -> bool:
        marks = ("@llvm.threadlocal.address", "addrspace(257)")
        return any(mark in text for text in self.instructions() for mark in marks)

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


@dataclass(frozen=True)
class Call:
    result: str | None
    callee: str  # with its @ or %
    arguments: list[tuple[str, str]]  # each one's type and value

    @classmethod
    def parse(cls, instruction: str) -> Self | None:
        found = _CALL.match(instruction)
        if not found:
            return None
        return cls(found[1], found[2], [type_and_value(each) for each in split(found[3]) if each])


class Writer:
    """Replaces instructions of a function with others, which get their lines."""

    def __init__(self, function: Function, prefix: str) -> None:
        self.function = function
        # No name that comes from C has a hyphen.
        self._names = (f"{prefix}-{n}" for n in itertools.count())
        self._temporaries: list[str] = []
        self._out: list[str] = []
        self._location = ""

    def rewrite(self, replace: Callable[[str], bool]) -> None:
        """`replace` says whether it has written something in place of an instruction."""
        for block in self.function.blocks:
            self.rewrite_block(block, replace)
        self.function.blocks[0].instructions[:0] = self._temporaries

    def rewrite_block(self, block: Block, replace: Callable[[str], bool]) -> None:
        self._out = []
        for instruction in block.instructions:
            found = LOCATION.search(instruction)
            self._location = found[0] if found else ""
            if not replace(instruction):
                self.keep(instruction)
        block.instructions = self._out

    def keep(self, instruction: str) -> None:
        self._out.append(instruction)

    def add(self, instruction: str) -> None:
        self._out.append(instruction + self._location)

    def value(self, expression: str) -> str:
        name = f"%rp-{next(self._names)}"
        self.add(f"{name} = {expression}")
        return name

    def temporary(self, type_: str) -> str:
        name = OWN + next(self._names)
        self._temporaries.append(f"{name} = alloca {type_}, align 16")
        return name

    def opaque(self, pointer: str) -> str:
        """The same pointer in a register, from which code generation cannot see how it came."""
        return self.value(f'call ptr asm "", "=r,0"(ptr {pointer})')

    def copy(self, to: str, source: str, type_: str) -> None:
        arguments = f"ptr {to}, ptr {source}, {size_operand(type_)}, i1 false"
        self.add(f"call void @llvm.memcpy.p0.p0.i64({arguments})")

    def flat_pointer(self, type_: str, value: str) -> str:
        """The same address as a plain pointer. As on Linux, only fs has a base."""
        if type_ == "ptr":
            return value
        if type_ not in _SEGMENT_SPACES:
            return self.value(f"addrspacecast {type_} {value} to ptr")
        offset = self.value(f"ptrtoint {type_} {value} to i64")
        if _SEGMENT_SPACES[type_] != "fs":
            return self.value(f"inttoptr i64 {offset} to ptr")
        base = self.value(f"load ptr, {type_} null")
        return self.value(f"getelementptr i8, ptr {base}, i64 {offset}")


class Places:
    """Where in the source an instruction comes from."""

    def __init__(self, module: str) -> None:
        self._module = module
        named = re.search(r'^source_filename = "(.*)"', module, re.MULTILINE)
        self.file = posixpath.normpath(unquote(named[1])) if named else "?"

    @functools.cached_property
    def _nodes(self) -> dict[str, str]:
        return dict(_NODE.findall(self._module))

    def of(self, instruction: str) -> str:
        found = re.search(r"!dbg !(\d+)", instruction)
        location = found[1] if found else ""
        line, file = (
            re.search(r"line: (\d+)", self._nodes.get(location, "")),
            self.file_of(location),
        )
        return f"{file}:{line[1]}" if line and file else self.file

    def file_of(self, location: str) -> str | None:
        node = self._nodes.get(self.link(self.link(location, "scope"), "file"), "")
        found = re.search(r'filename: "([^"]*)"', node)
        return posixpath.normpath(unquote(found[1])) if found else None

    def link(self, node: str, field_: str) -> str:
        """The number of the node that a field of another names, or nothing."""
        found = re.search(rf"\b{field_}: !(\d+)", self._nodes.get(node, ""))
        return found[1] if found else ""


def parse(module: str) -> Iterator[str | Function]:
    """Each function of a module, and each line outside one."""
    lines = iter(module.split("\n"))
    for line in lines:
        yield Function(line, _parse_blocks(line, lines)) if line.startswith("define ") else line


def _parse_blocks(header: str, lines: Iterator[str]) -> list[Block]:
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
            if not blocks:  # an entry with no label has the number after the parameters'
                blocks.append(Block(str(sum(map(bool, _NUMBERED_PARAMETER.findall(header))))))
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


def up_to_closing(text: str) -> str:
    """All before the first bracket that was not opened."""
    depth = 0
    for mark in _PUNCTUATION.finditer(text):
        depth += (mark[0] in "[({<") - (mark[0] in "])}>")
        if depth < 0:
            return text[: mark.start()]
    return text


def type_of(words: list[str]) -> str:
    """The type that the words of an operand start with."""
    is_spaced = words[0] == "ptr" and words[1:] and words[1].startswith("addrspace(")
    return " ".join(words[: 2 if is_spaced else 1])


def type_and_value(operand: str) -> tuple[str, str]:
    """Drops an argument's attributes. A constant expression is an opcode, flags and brackets."""
    words = split(operand, " ")
    start = len(words) - 1
    if words[start].startswith("("):
        start -= 1
        while words[start].partition("(")[0] in ("inbounds", "nuw", "nusw", "nsw", "inrange"):
            start -= 1
    return type_of(words), " ".join(words[start:])


def quote(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    return "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data)


def with_plain_names(module: str) -> str:
    """Escapes the punctuation in globals' quoted names, so that none can be read as code."""

    def escaped(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        return "@" + re.sub(r'[^\w$."\\-]', lambda each: f"\\{ord(each[0]):02X}", found[2])

    return re.sub(r'(@?)("[^"\n]*")', escaped, module) if '@"' in module else module


def unquote(text: str) -> str:
    plain = _ESCAPE.sub(lambda found: "\\" if found[1] == "\\" else chr(int(found[1], 16)), text)
    return plain.encode("latin-1").decode(errors="surrogateescape")


def size_operand(type_: str) -> str:
    """The size of any type, as an argument."""
    return f"i64 ptrtoint (ptr getelementptr ({type_}, ptr null, i64 1) to i64)"


def size_of(type_: str) -> int:
    """How many bytes a load or store of this type touches."""
    if type_ in _SCALAR_SIZES or type_.startswith("ptr "):
        return _SCALAR_SIZES.get(type_, 8)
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
    raise BadInput(
        f"The program accesses memory as {type_}, a type that cannot be recorded. "
        "Copy the value with memcpy, or run the program as a Linux command."
    )
