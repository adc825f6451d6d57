"""A kernel's names for its addresses, from an ELF file or a System.map.

The file may be a stranger's. As in `Symbols`, a broken one just has no names.
"""

import difflib
import io
import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

_MAP_LINE = re.compile(rb"^([0-9a-fA-F]{1,16}) [A-Za-z?] (\S{1,512})", re.MULTILINE)
_LINUX_BASES = (0xFFFFFFFF80000000, 0xC0000000)  # where it maps physical address 0, without KASLR
_MAX_NAME_BYTES = 512
_MAX_HEADERS = 256
_NOTYPE, _OBJECT, _FUNC = range(3)


class _Symbol(NamedTuple):
    start: int
    size: int  # 0 if it reaches to the next
    name: str


def is_system_map(data: bytes) -> bool:
    return _MAP_LINE.match(data) is not None


class KernelSymbols:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def names(self) -> list[str]:
        return [symbol.name for symbol in self._symbols]

    def addresses(self, name: str) -> list[int]:
        """Several, if the name is local to several files."""
        return sorted({symbol.start for symbol in self._symbols if symbol.name == name})

    def name(self, address: int) -> str | None:
        """What holds a virtual address, as `name` or `name+0x10`."""
        at = bisect_right(self._symbols, address, key=lambda symbol: symbol.start)
        if not at:
            return None
        start, size, name = self._symbols[at - 1]
        if address == start:
            return name
        is_within = address < start + size if size else at < len(self._symbols)
        is_near = size or self._mapping(start) == self._mapping(address) is not None
        return f"{name}+{address - start:#x}" if is_within and is_near else None

    def physical(self, address: int) -> int:
        """Where the kernel is loaded with a virtual address."""
        return address - (self._mapping(address) or 0)

    def names_in(self, physical: int, size: int) -> list[str]:
        """What lies in a range of physical memory."""
        for offset in dict.fromkeys(offset for _, offset in self._mappings):
            start = physical + offset
            if self._mapping(start) == offset:
                first, last = (
                    bisect_left(self._symbols, edge, key=lambda symbol: symbol.start)
                    for edge in (start + 1, start + size)
                )
                names = [self.name(start), *(each.name for each in self._symbols[first:last])]
                return [name for name in names if name]
        return []

    def _mapping(self, address: int) -> int | None:
        return next((offset for span, offset in self._mappings if address in span), None)

    @cached_property
    def _mappings(self) -> list[tuple[range, int]]:
        """Ranges of virtual addresses, and how far each lies above its physical ones."""
        if is_system_map(self._data):
            starts = [symbol.start for symbol in self._symbols]
            base = next((base for base in _LINUX_BASES if starts[-1] >= base), 0)
            return [(range(starts[bisect_left(starts, base)], starts[-1] + 1), base)]
        with suppress(Exception):
            loaded = [(s["p_vaddr"], s["p_memsz"], s["p_paddr"]) for s in self._loaded()]
            return [(range(start, start + size), start - at) for start, size, at in loaded]
        return []

    @cached_property
    def _symbols(self) -> list[_Symbol]:
        if is_system_map(self._data):
            lines = _MAP_LINE.findall(self._data)
            return sorted(_Symbol(int(at, 16), 0, _text(name)) for at, name in lines)
        with suppress(Exception):
            return sorted(self._elf_symbols())
        return []

    @cached_property
    def _elf(self) -> Any:
        from elftools.elf.elffile import ELFFile

        elf: Any = ELFFile(io.BytesIO(self._data))
        if max(elf.num_sections(), elf.num_segments()) > _MAX_HEADERS:
            raise ValueError("too many headers")
        return elf

    def _loaded(self) -> Any:
        return self._elf.iter_segments("PT_LOAD")

    def _elf_symbols(self) -> Iterator[_Symbol]:
        """pyelftools takes many seconds over the symbols of Linux, so they are unpacked here."""
        table = self._elf.get_section_by_name(".symtab")
        rows, names = (
            self._data[section["sh_offset"] :][: section["sh_size"]]
            for section in (table, table.stringtable)
        )
        is_wide = self._elf.elfclass == 64
        for row in struct.iter_unpack("<IBxHQQ" if is_wide else "<IIIBxH", rows):
            at, info, section, start, size = row if is_wide else (row[0], *row[3:], *row[1:3])
            name = names[at : at + _MAX_NAME_BYTES].partition(b"\0")[0]
            if name and section and info & 0xF in (_NOTYPE, _OBJECT, _FUNC):
                yield _Symbol(start, size, _text(name))


def _text(name: bytes) -> str:
    return name.decode(errors="replace")


def find_symbol(symbols: KernelSymbols, name: str) -> int:
    """Its virtual address. Raises ValueError, with the reason and the fix, unless there is one."""
    found, names = symbols.addresses(name), symbols.names()
    if not names:
        raise ValueError(
            f"the image has no symbols, so {name!r} cannot be found: the kernel is stripped or "
            "compressed. Name its unstripped ELF file or its System.map in image.symbols"
        )
    if not found:
        close = difflib.get_close_matches(name, names, 1)
        raise ValueError(
            f"the image has no symbol {name!r}"
            + (f"; the nearest is {close[0]!r}" if close else "")
        )
    if len(found) > 1:
        raise ValueError(f"the image has {len(found)} symbols named {name!r}; choose another")
    return found[0]
