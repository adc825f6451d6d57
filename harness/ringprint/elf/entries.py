"""The tree of entries in .debug_info, read twenty times as fast as pyelftools reads it.

Only the units that a question needs are read. A broken file raises any kind of exception.
"""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import cache, cached_property
from itertools import islice
from typing import Any, NamedTuple

_MAX_ATTRIBUTES = 64
_MAX_SPANS = 1 << 16  # of one entry
_MAX_NAME_BYTES = 4096
_MAX_ORIGINS = 4


class Tag(IntEnum):
    ARRAY = 0x01
    CLASS = 0x02
    ENUMERATION = 0x04
    PARAMETER = 0x05
    BLOCK = 0x0B
    MEMBER = 0x0D
    POINTER = 0x0F
    REFERENCE = 0x10
    STRUCTURE = 0x13
    TYPEDEF = 0x16
    UNION = 0x17
    INHERITANCE = 0x1C
    INLINED = 0x1D
    SUBRANGE = 0x21
    BASE = 0x24
    CONST = 0x26
    FUNCTION = 0x2E
    TEMPLATE_TYPE = 0x2F
    VARIABLE = 0x34
    VOLATILE = 0x35
    RESTRICT = 0x37
    NAMESPACE = 0x39
    RVALUE_REFERENCE = 0x42
    ATOMIC = 0x47


class At(IntEnum):
    LOCATION = 0x02
    NAME = 0x03
    BYTE_SIZE = 0x0B
    BIT_OFFSET = 0x0C
    BIT_SIZE = 0x0D
    LOW_PC = 0x11
    HIGH_PC = 0x12
    CONST_VALUE = 0x1C
    UPPER_BOUND = 0x2F
    ABSTRACT_ORIGIN = 0x31
    COUNT = 0x37
    MEMBER_LOCATION = 0x38
    DECLARATION = 0x3C
    ENCODING = 0x3E
    FRAME_BASE = 0x40
    SPECIFICATION = 0x47
    TYPE = 0x49
    RANGES = 0x55
    CALL_FILE = 0x58
    CALL_LINE = 0x59
    DATA_BIT_OFFSET = 0x6B
    LINKAGE_NAME = 0x6E
    STRINGS_BASE = 0x72
    ADDRESSES_BASE = 0x73
    RANGES_BASE = 0x74


# The forms of attributes. Most have a fixed width, and a block has its length in front.
_WIDTHS = {0x19: 0, 0x21: 0, 0x27: 3, 0x2B: 3, 0x1E: 16}
_WIDTHS |= dict.fromkeys((0x0B, 0x0C, 0x11, 0x25, 0x29), 1)
_WIDTHS |= dict.fromkeys((0x05, 0x12, 0x26, 0x2A), 2)
_WIDTHS |= dict.fromkeys((0x06, 0x0E, 0x10, 0x13, 0x17, 0x1F, 0x28, 0x2C, 0x1F20, 0x1F21), 4)
_WIDTHS |= dict.fromkeys((0x01, 0x07, 0x14, 0x20), 8)
_BLOCKS = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: 0, 0x18: 0}  # the width of the length, or 0 for LEB128
_ADDRESS, _STRING, _SIGNED, _STRING_AT, _FAR_REFERENCE = 0x01, 0x08, 0x0D, 0x0E, 0x10
_PRESENT, _LINE_STRING_AT, _IMPLICIT, _RANGES_INDEX = 0x19, 0x1F, 0x21, 0x23
_REFERENCES = range(0x11, 0x16)
_STRING_INDEXES = (0x1A, *range(0x25, 0x29))
_ADDRESS_INDEXES = (0x1B, *range(0x29, 0x2D))
_OP_ADDRESS, _OP_ADDRESS_INDEX, _OP_PIECE = 0x03, 0xA1, 0x93


def number_at(data: bytes, at: int, *, is_signed: bool = False) -> tuple[int, int]:
    """One in LEB128, and where it ends."""
    value = 0
    for shift in range(0, 140, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value - (is_signed * (byte & 0x40) << shift + 1), at
    raise ValueError("a number is too long")


def _field(data: bytes, at: int, form: int) -> tuple[Any, int]:
    """A number or bytes, and where the attribute ends."""
    if (width := _WIDTHS.get(form)) is not None:
        return int.from_bytes(data[at : at + width], "little"), at + width
    if form == _STRING:
        end = data.index(0, at)
        return data[at : min(end, at + _MAX_NAME_BYTES)], end + 1
    if form not in _BLOCKS:
        return number_at(data, at, is_signed=form == _SIGNED)
    if width := _BLOCKS[form]:
        length, at = int.from_bytes(data[at : at + width], "little"), at + width
    else:
        length, at = number_at(data, at)
    return data[at : at + min(length, _MAX_NAME_BYTES)], at + length


class _Abbreviation(NamedTuple):
    tag: int
    has_children: int
    attributes: list[tuple[int, int, int]]  # each with its form, and its value if that is implicit
    skips: list[tuple[int, int]]  # so many bytes, and then a form that has to be read
    last_bytes: int


class Entry:
    def __init__(self, unit: Unit, offset: int) -> None:
        self.unit, self.offset = unit, offset
        data = unit.dwarf.info
        unit.dwarf.spend(2)
        code, at = number_at(data, offset)
        self.tag, _, attributes, *_ = unit.abbreviations[code]
        self._fields: dict[int, tuple[int, Any]] = {}
        for name, form, implicit in attributes:
            value, at = _field(data, at, form)
            self._fields[name] = form, {_IMPLICIT: implicit, _PRESENT: 1}.get(form, value)

    def own(self, name: At) -> Any:
        """A number, a text, an expression's bytes or an entry. None if there is none."""
        return self.unit.resolve(*self._fields[name]) if name in self._fields else None

    def get(self, name: At) -> Any:
        """Its own, or that of the entry which it defines or is a copy of."""
        entry: Entry | None = self
        for _ in range(_MAX_ORIGINS):
            if entry is None or (value := entry.own(name)) is not None:
                return entry and value
            entry = entry.own(At.ABSTRACT_ORIGIN) or entry.own(At.SPECIFICATION)
        return None

    @property
    def name(self) -> str:
        return str(self.get(At.NAME) or "")

    @cached_property
    def children(self) -> list[Entry]:
        return [self.unit.entry(each) for each in self.unit.tree.children.get(self.offset, ())]

    @property
    def parents(self) -> Iterator[Entry]:
        """From the nearest out, without the unit's own entry."""
        at = self.offset
        while (at := self.unit.tree.parents[at]) > self.unit.first:
            yield self.unit.entry(at)

    @cached_property
    def spans(self) -> list[range]:
        """Of its code. What the linker dropped lies at 0, and is left out."""
        if (ranges := self.own(At.RANGES)) is not None:
            spans = list(islice(self.unit.spans(ranges), _MAX_SPANS))
            self.unit.dwarf.spend(len(spans))
            return [each for each in spans if each.start > 1]
        low, high = self.own(At.LOW_PC), self.own(At.HIGH_PC)
        if not low or not high:
            return []
        is_address = self._fields[At.HIGH_PC][0] in (_ADDRESS, *_ADDRESS_INDEXES)
        return [range(low, high if is_address else low + high)]

    def pieces(self) -> Iterator[tuple[int, int]]:
        """Of a global or static variable, which the optimiser may split: address and offset."""
        place, at, offset = self.own(At.LOCATION), 0, 0
        while isinstance(place, bytes) and at < len(place):
            address = None
            if place[at] == _OP_ADDRESS:
                address, at = _field(place, at + 1, _ADDRESS)
            elif place[at] == _OP_ADDRESS_INDEX:
                index, at = number_at(place, at + 1)
                address = self.unit.address(index)
            if at < len(place) and place[at] != _OP_PIECE:
                return
            if address:
                yield address, offset
            size, at = number_at(place, at + 1) if at < len(place) else (0, at)
            offset += size


class Variable(NamedTuple):
    entry: Entry
    offset: int  # of the piece that a symbol stands for


class _Tree(NamedTuple):
    children: dict[int, list[int]]
    parents: dict[int, int]
    functions: list[int]
    variables: list[int]


class _Code:
    """Entries by the addresses of their code."""

    def __init__(self, entries: list[Entry]) -> None:
        self._spans = [(span.start, span.stop, each) for each in entries for span in each.spans]
        self._spans.sort(key=lambda each: each[0])

    def at(self, pc: int) -> Entry | None:
        at = bisect_right(self._spans, pc, key=lambda each: each[0])
        return self._spans[at - 1][2] if at and pc < self._spans[at - 1][1] else None


class Unit:
    def __init__(self, dwarf: Dwarf, start: int) -> None:
        self.dwarf, self.start = dwarf, start
        length, self.version = struct.unpack_from("<IH", dwarf.info, start)
        is_new = self.version >= 5
        (self._table,) = struct.unpack_from("<I", dwarf.info, start + 6 + 2 * is_new)
        self.first, self.end = start + 11 + is_new, start + 4 + length
        self.entry = cache(lambda offset: Entry(self, offset))

    @property
    def top(self) -> Entry:
        return self.entry(self.first)

    @cached_property
    def abbreviations(self) -> dict[int, _Abbreviation]:
        return self.dwarf.abbreviations(self._table)

    @cached_property
    def tree(self) -> _Tree:
        self.dwarf.spend((self.end - self.start) // 32)
        data, at, abbreviations = self.dwarf.info, self.first, self.abbreviations
        tree, parent = _Tree({0: []}, {}, [], []), 0
        kept = {Tag.FUNCTION.value: tree.functions, Tag.VARIABLE.value: tree.variables}
        while at < self.end:
            offset, code = at, data[at]
            code, at = (code, at + 1) if code < 0x80 else number_at(data, at)
            if not code:
                parent = tree.parents.get(parent, 0)
                continue
            tag, has_children, _, skips, last_bytes = abbreviations[code]
            for fixed, form in skips:
                at = _field(data, at + fixed, form)[1]
            at += last_bytes
            tree.children[parent].append(offset)
            tree.parents[offset] = parent
            if tag in kept:
                kept[tag].append(offset)
            if has_children:
                tree.children[parent := offset] = []
        return tree

    def scopes_at(self, pc: int) -> list[Entry]:
        """The function that has an instruction, and the blocks and inlined calls inside that do."""
        scopes, scope = [], self._functions.at(pc)
        while scope:
            scopes.append(scope)
            inner = (each for each in scope.children if each.tag in (Tag.BLOCK, Tag.INLINED))
            scope = next((each for each in inner if any(pc in span for span in each.spans)), None)
        return scopes

    @cached_property
    def _functions(self) -> _Code:
        return _Code(self._having(At.FRAME_BASE, self.tree.functions))

    @cached_property
    def variables(self) -> dict[int, Variable]:
        entries = self._having(At.LOCATION, self.tree.variables)
        return {at: Variable(each, offset) for each in entries for at, offset in each.pieces()}

    def _having(self, name: At, offsets: list[int]) -> list[Entry]:
        items = self.abbreviations.items()
        codes = {code for code, each in items if any(a[0] == name for a in each.attributes)}
        return [self.entry(at) for at in offsets if number_at(self.dwarf.info, at)[0] in codes]

    def resolve(self, form: int, value: Any) -> Any:
        if form in _REFERENCES:
            return self.entry(self.start + value)
        if form == _FAR_REFERENCE:
            return self.dwarf.unit_at(value).entry(value)
        if form in _ADDRESS_INDEXES:
            return self.address(value)
        if form == _RANGES_INDEX:
            return self.top.own(At.RANGES_BASE) + self._word("rnglists", At.RANGES_BASE, value)
        if form in _STRING_INDEXES:
            form, value = _STRING_AT, self._word("str_offsets", At.STRINGS_BASE, value)
        if form in (_STRING_AT, _LINE_STRING_AT):
            texts = self.dwarf.section("str" if form == _STRING_AT else "line_str")
            form, value = _STRING, texts[value : value + _MAX_NAME_BYTES].partition(b"\0")[0]
        return value.decode(errors="replace") if form == _STRING else value

    def address(self, index: int) -> int:
        return self._word("addr", At.ADDRESSES_BASE, index, 8)

    def _word(self, section: str, base: At, index: int, width: int = 4) -> int:
        at = self.top.own(base) + width * index
        return int.from_bytes(self.dwarf.section(section)[at : at + width], "little")

    def spans(self, at: int) -> Iterator[range]:
        base = self.top.own(At.LOW_PC) or 0
        if self.version < 5:
            for start, end in struct.iter_unpack(
                "<QQ", memoryview(self.dwarf.section("ranges"))[at:]
            ):
                if not start and not end:
                    return
                base = end if start == (1 << 64) - 1 else base
                yield range(0) if start == (1 << 64) - 1 else range(base + start, base + end)
        data = self.dwarf.section("rnglists")
        while kind := data[at]:
            # Of DW_RLE: 1 and 5 set the base, 4 is from the base, and 3 and 7 end with a length.
            start, at = _field(data, at + 1, _ADDRESS if kind >= 5 else 0)
            start = self.address(start) if kind <= 3 else start
            if kind in (1, 5):
                base, end = start, start
            else:
                end, at = _field(data, at, _ADDRESS if kind == 6 else 0)
                end = self.address(end) if kind == 2 else end + start * (kind in (3, 7))
            shift = base * (kind == 4)
            yield (
                range(start + shift, end + shift)
                if end > start and (base or kind != 4)
                else range(0)
            )


class Dwarf:
    def __init__(self, section: Callable[[str], bytes], spend: Callable[[int], None]) -> None:
        """`section` gives the bytes of one by its name. `spend` is told of work, and may raise."""
        self.section = cache(lambda name: section(f".debug_{name}"))
        self.info: bytes = self.section("info")
        self.spend, self.abbreviations = spend, cache(self._read_abbreviations)

    def unit_at(self, offset: int) -> Unit:
        return self._units[bisect_right(self._units, offset, key=lambda unit: unit.start) - 1]

    def scopes_at(self, pc: int) -> list[Entry]:
        top = self._code.at(pc)
        return top.unit.scopes_at(pc) if top else []

    def variable_at(self, start: int) -> Variable | None:
        """Looks only in the units that mention the address."""
        spelt = start.to_bytes(8, "little")
        units = [self.unit_at(at) for at in _places_of(bytes([_OP_ADDRESS]) + spelt, self.info)]
        for at in _places_of(spelt, self.section("addr")):
            units += [unit for base, unit in self._address_tables if base <= at][-1:]
        return next((unit.variables[start] for unit in units if start in unit.variables), None)

    @cached_property
    def _units(self) -> list[Unit]:
        units, at = [], 0
        while at < len(self.info):
            self.spend(8)
            units.append(Unit(self, at))
            at = units[-1].end
        return units

    @cached_property
    def _code(self) -> _Code:
        return _Code([unit.top for unit in self._units])

    @cached_property
    def _address_tables(self) -> list[tuple[int, Unit]]:
        bases = (
            (unit.top.own(At.ADDRESSES_BASE), unit) for unit in self._units if unit.version > 4
        )
        return sorted((each for each in bases if each[0]), key=lambda each: each[0])

    def _read_abbreviations(self, at: int) -> dict[int, _Abbreviation]:
        data, table = self.section("abbrev"), {}
        while data[at]:
            code, at = number_at(data, at)
            tag, at = number_at(data, at)
            has_children, attributes, skips, fixed = data[at], [], [], 0
            at += 1
            while data[at]:
                name, at = number_at(data, at)
                form, at = number_at(data, at)
                value, at = number_at(data, at, is_signed=True) if form == _IMPLICIT else (0, at)
                attributes.append((name, form, value))
                if form not in _WIDTHS:
                    skips.append((fixed, form))
                fixed = fixed + _WIDTHS[form] if form in _WIDTHS else 0
            if len(attributes) > _MAX_ATTRIBUTES:
                raise ValueError("an entry has too many attributes")
            self.spend(1 + len(attributes) // 4)
            table[code], at = _Abbreviation(tag, has_children, attributes, skips, fixed), at + 2
        return table


def _places_of(needle: bytes, data: bytes, most: int = 16) -> Iterator[int]:
    at = -1
    while (most := most - 1) >= 0 and (at := data.find(needle, at + 1)) >= 0:
        yield at
