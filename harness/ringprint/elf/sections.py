"""Reads and extends an object file's sections and symbols, a hundred times as fast as pyelftools.

The file must be one of 64 bits, and little-endian. A broken one raises ValueError.
"""

import struct
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

MAGIC = b"\x7fELF\x02\x01"
LOCAL, WEAK = 0, 2  # bindings
VARIABLE, FUNCTION = 1, 2
UNDEFINED, ABSOLUTE = 0, 0xFFF1  # in place of a section

_TABLE_AT, _COUNT_AT = 40, 60  # in the file's header
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_INFO_AT = 4  # in a symbol
_PROGBITS, _SYMTAB = 1, 2
_RESERVED = 0xFF00  # a count or an index from here up is kept in the first section's header


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Symbol(NamedTuple):
    name: str
    binding: int
    type: int
    section: int
    value: int
    size: int


def section_data(elf: bytes, name: str) -> bytes | None:
    sections, names_at = _sections(elf)
    names, wanted = _contents(elf, sections[names_at]), name.encode() + b"\0"
    found = (each for each in sections if names.startswith(wanted, each.name))
    return next((_contents(elf, each) for each in found), None)


def with_section(elf: bytes, name: str, data: bytes) -> bytes:
    """Adds one that takes no memory in a program."""
    sections, names_at = _sections(elf)
    old_names = _contents(elf, sections[names_at])
    names = old_names + name.encode() + b"\0"
    sections[names_at] = sections[names_at]._replace(offset=len(elf), size=len(names))
    sections.append(
        _Section(len(old_names), _PROGBITS, 0, 0, len(elf) + len(names), len(data), 0, 0, 1, 0)
    )
    is_long = len(sections) >= _RESERVED
    sections[0] = sections[0]._replace(size=len(sections) if is_long else 0)
    whole = bytearray(elf + names + data)
    whole += bytes(-len(whole) % 8)
    struct.pack_into("<Q", whole, _TABLE_AT, len(whole))
    struct.pack_into("<H", whole, _COUNT_AT, 0 if is_long else len(sections))
    return bytes(whole) + b"".join(_SECTION.pack(*each) for each in sections)


def symbols_in(elf: bytes, longest: int = 1 << 30) -> Iterator[Symbol]:
    """Names are cut at `longest` bytes, since many symbols could share one that is huge."""
    sections, _ = _sections(elf)
    for table in (each for each in sections if each.type == _SYMTAB):
        names = _contents(elf, sections[table.link])
        for start, info, _, section, value, size in _SYMBOL.iter_unpack(_contents(elf, table)):
            end = names.find(0, start, start + longest)
            name = names[start : start + longest if end < 0 else end].decode(
                errors="surrogateescape"
            )
            yield Symbol(name, info >> 4, info & 15, section, value, size)


def weakened(elf: bytes, names: Container[str]) -> bytes:
    """Makes these global symbols weak."""
    changed = bytearray(elf)
    (table,) = (each for each in _sections(elf)[0] if each.type == _SYMTAB)
    for number, symbol in enumerate(symbols_in(elf)):
        if symbol.binding != LOCAL and symbol.name in names:
            changed[table.offset + number * _SYMBOL.size + _INFO_AT] = WEAK << 4 | symbol.type
    return bytes(changed)


def renamed(elf: bytes, rename: Callable[[str], str]) -> bytes:
    """Renames every symbol that is not local. Their longer table of names goes at the end."""
    sections, _ = _sections(elf)
    (table,) = (each for each in sections if each.type == _SYMTAB)
    changed, names = bytearray(elf), bytearray(_contents(elf, sections[table.link]))
    for number, symbol in enumerate(symbols_in(elf)):
        if symbol.binding != LOCAL:
            struct.pack_into("<I", changed, table.offset + number * _SYMBOL.size, len(names))
            names += rename(symbol.name).encode(errors="surrogateescape") + b"\0"
    (headers,) = struct.unpack_from("<Q", elf, _TABLE_AT)
    moved = sections[table.link]._replace(offset=len(elf), size=len(names))
    _SECTION.pack_into(changed, headers + table.link * _SECTION.size, *moved)
    return bytes(changed + names)


def _sections(elf: bytes) -> tuple[list[_Section], int]:
    """And the number of the one that holds their names."""
    if not elf.startswith(MAGIC):
        raise ValueError("it is no ELF file of 64 bits")
    try:
        (start,) = struct.unpack_from("<Q", elf, _TABLE_AT)
        count, names_at = struct.unpack_from("<HH", elf, _COUNT_AT)
        first = _Section(*_SECTION.unpack_from(elf, start))
        table = elf[start : start + (count or first.size) * _SECTION.size]
        sections = list(map(_Section._make, _SECTION.iter_unpack(table)))
    except (struct.error, OverflowError):
        raise ValueError("it is cut short") from None
    names_at = first.link if names_at >= _RESERVED else names_at
    if not start or names_at >= len(sections):
        raise ValueError("it has no sections")
    return sections, names_at


def _contents(elf: bytes, section: _Section) -> bytes:
    return elf[section.offset : section.offset + section.size]
