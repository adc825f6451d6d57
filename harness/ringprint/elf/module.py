"""An executable or a shared library that a Linux process had mapped.

The file may be a stranger's, or hold hundreds of megabytes of DWARF. As in `Symbols`, a failure
only means that there is no name, and a `Budget` makes too much work one more kind of failure.
"""

import io
import posixpath
import re
import struct
from bisect import bisect_right
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringprint.elf.budget import Budget
from ringprint.elf.data import Datum
from ringprint.elf.demangle import plain_name
from ringprint.elf.entries import At, Dwarf, Tag
from ringprint.elf.lines import LineTable, Place, is_bounded, line_table
from ringprint.elf.symbols import DWARF_SECTIONS, global_datum

_MAX_HEADERS = 256
_MAX_DWARF_BYTES = 512 << 20  # once it is decompressed
_MAX_NAME_BYTES = 512
_BYTES_A_STEP = 1024
_STEPS_A_SEARCH = 1000
_SYMBOL = np.dtype([("name", "<u4"), ("info", "u1"), ("", "V3"), ("start", "<u8"), ("size", "<u8")])
_MAX_ALIASES = 8
_VARIABLE, _FUNCTION = 1, 2

_GO_PACKAGES = r"(runtime|internal|syscall|sync|os|time|testing)"
_SYSTEM_SOURCE = re.compile(
    r"^/usr/(include|lib)/|/include/c\+\+/|/lib/(gcc|clang)/|/sysroot/usr/include/"
    r"|^/rustc/|^/rust/deps/|/lib/rustlib/|/\.cargo/registry/"
    rf"|/go[-.\d]*/src/{_GO_PACKAGES}/|^{_GO_PACKAGES}(/[^.]*)?$"
)


class MeteredBytes(io.BytesIO):
    """pyelftools reads a few bytes at a time, so its reads are a fair measure of its work."""

    def __init__(self, data: bytes, budget: Budget) -> None:
        super().__init__(data)
        self._spend = budget.spend

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._spend(1 + len(data) // _BYTES_A_STEP)
        return data


class Module:
    """Addresses here are the file's own, as they were before it was moved to where it ran."""

    def __init__(self, data: bytes | memoryview, budget: Budget) -> None:
        self.data, self.budget = memoryview(data), budget
        self._tables: dict[int, LineTable] = {}
        self.unwind_rules: dict[int, Any] = {}  # which unwind.py has found, by address
        self._places: dict[int, Place | None] = {}

    def address_of(self, offset: int) -> int | None:
        found = (at + offset - span.start for span, at in self._segments if offset in span)
        return next(found, None)

    def section(self, name: str) -> tuple[int, memoryview]:
        """Its address and its bytes, of which a missing one has none."""
        if (section := self._sections.get(name)) is None:
            return 0, self.data[:0]
        return section["sh_addr"], self.data[section["sh_offset"] :][: section["sh_size"]]

    def function(self, pc: int) -> str | None:
        """The shortest of its names."""
        with suppress(Exception):
            return _symbol_at(pc, *self._functions)[0]
        return None

    def variable(self, address: int) -> str | None:
        """Its name, and how far into it the address is."""
        with suppress(Exception):
            name, offset = _symbol_at(address, *self._variables)
            return f"{name}+{offset}" if offset else name
        return None

    def datum(self, address: int, size: int, words: Container[str] = ()) -> Datum | None:
        """The part of a global or static variable at an address, as the source spells it."""
        with suppress(Exception):
            name, offset = _symbol_at(address, *self._variables)
            variable = None
            with suppress(Exception):
                variable = self._entries.variable_at(address - offset)
            return global_datum(name, variable, offset, size, words)
        return None

    def unwind_entry(self, pc: int) -> int:
        """Where in .eh_frame the entry of an instruction's function is. Raises LookupError."""
        at = bisect_right(self._unwind_entries, pc, key=lambda entry: entry[0])
        if not at or pc >= self._unwind_entries[at - 1][1]:
            raise LookupError
        return self._unwind_entries[at - 1][2]

    def users_place(self, pc: int) -> Place | None:
        """The line of an instruction. For a system header's code, the line it was inlined at."""
        if pc not in self._places:
            self._places[pc] = None
            with suppress(Exception):
                places = (p for p in self._places_at(pc) if p.file and not _is_system(p.file))
                self._places[pc] = next(places, None)
        return self._places[pc]

    @cached_property
    def _elf(self) -> Any:
        from elftools.elf.elffile import ELFFile

        self.budget.spend(len(self.data) // _BYTES_A_STEP // 16)
        elf: Any = ELFFile(MeteredBytes(bytes(self.data), self.budget))
        if max(elf.num_sections(), elf.num_segments()) > _MAX_HEADERS:
            raise ValueError("too many headers")
        return elf

    @cached_property
    def _sections(self) -> dict[str, Any]:
        with suppress(Exception):
            return {section.name: section for section in self._elf.iter_sections()}
        return {}

    @cached_property
    def _segments(self) -> list[tuple[range, int]]:
        with suppress(Exception):
            return [
                (range(each["p_offset"], each["p_offset"] + each["p_filesz"]), each["p_vaddr"])
                for each in self._elf.iter_segments("PT_LOAD")
            ]
        return []

    @cached_property
    def _functions(self) -> tuple[NDArray[Any], NDArray[Any], memoryview]:
        return self._symbols(_FUNCTION)

    @cached_property
    def _variables(self) -> tuple[NDArray[Any], NDArray[Any], memoryview]:
        return self._symbols(_VARIABLE)

    def _symbols(self, kind: int) -> tuple[NDArray[Any], NDArray[Any], memoryview]:
        """Their starts in order, their symbols, and the strings. pyelftools would take seconds."""
        table, strings = (
            (".symtab", ".strtab") if ".symtab" in self._sections else (".dynsym", ".dynstr")
        )
        rows = self.section(table)[1]
        self.budget.spend(len(rows) // 256)
        symbols = np.frombuffer(rows, _SYMBOL)
        symbols = symbols[(symbols["info"] & 15 == kind) & (symbols["size"] > 0)]
        symbols = symbols[symbols["start"].argsort(kind="stable")]
        return symbols["start"].copy(), symbols, self.section(strings)[1]

    @cached_property
    def _unwind_entries(self) -> list[tuple[int, int, int]]:
        """Each function's start and end, which on x86-64 are 32-bit distances, and its entry."""
        base, section = self.section(".eh_frame")
        entries, at = [], 0
        with suppress(struct.error, TimeoutError):
            self.budget.spend(len(section) // 64)
            while (head := struct.unpack_from("<IIiI", section, at))[0]:
                length, common_entry, distance, size = head
                if common_entry:
                    entries.append((start := base + at + 8 + distance, start + size, at))
                at += 4 + length
        return sorted(entries)

    @cached_property
    def _dwarf(self) -> Any:
        """None if there is none that can be read safely."""
        with suppress(Exception):
            # pyelftools allocates or inflates whatever size a section claims, and a .zdebug more.
            size = sum(each.data_size for each in self._sections.values() if _is_read(each))
            has_zdebug = any(name.startswith(".zdebug") for name in self._sections)
            if size > _MAX_DWARF_BYTES or has_zdebug or ".debug_line" not in self._sections:
                return None
            self.budget.spend(size // _BYTES_A_STEP)
            dwarf = self._elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
            for name, section in list(vars(dwarf).items()):
                if name.endswith("_sec") and section:
                    metered = MeteredBytes(section.stream.getvalue(), self.budget)
                    setattr(dwarf, name, section._replace(stream=metered))
            return dwarf
        return None

    @cached_property
    def _unit_ranges(self) -> list[tuple[range, int]]:
        """From the index, which clang and Go leave out."""
        ranges, at = [], 0
        index = self._dwarf.debug_aranges_sec
        data = index.stream.getvalue() if index else b""
        while at < len(data):
            length, _, unit = struct.unpack_from("<IHI", data, at)
            self.budget.spend(1 + length // 64)
            pairs = struct.iter_unpack("<QQ", data[at + 16 : at + 4 + length])
            ranges += [(range(start, start + size), unit) for start, size in pairs if start]
            at += 4 + length
        return ranges

    def _unit_at(self, pc: int) -> Any:
        self.budget.spend(_STEPS_A_SEARCH + len(self._unit_ranges) // 16)
        for span, offset in self._unit_ranges:
            if pc in span:
                return self._dwarf.get_CU_at(offset)
        indexed = {offset for _, offset in self._unit_ranges}
        others = (unit for unit in self._dwarf.iter_CUs() if unit.cu_offset not in indexed)
        return next((unit for unit in others if self._covers(unit, pc)), None)

    def _places_at(self, pc: int) -> Iterator[Place]:
        """The instruction's line, and then each line at which that was inlined."""
        if not self._dwarf or not (unit := self._unit_at(pc)):
            return
        top = unit.get_top_DIE()
        folder, name = (_attribute_of(top, each) or b"" for each in ("comp_dir", "name"))
        if _is_system(posixpath.normpath(posixpath.join(folder, name)).decode(errors="replace")):
            return
        if (start := _attribute_of(top, "stmt_list")) not in self._tables:
            if not is_bounded(self._dwarf.debug_line_sec.stream.getvalue(), start):
                return
            self._tables[start] = line_table(self._dwarf.line_program_for_CU(unit))
        table = self._tables[start]
        yield table.place(pc)
        for call in reversed(self._entries.unit_at(unit.cu_offset).scopes_at(pc)):
            if call.tag == Tag.INLINED:
                yield Place(table.files[call.get(At.CALL_FILE)], call.get(At.CALL_LINE))

    def _covers(self, unit: Any, pc: int) -> bool:
        spans = self._entries.unit_at(unit.cu_offset).top.spans
        self.budget.spend(1 + len(spans) // 16)
        return any(pc in span for span in spans)

    @cached_property
    def _entries(self) -> Dwarf:
        def data_of(name: str) -> bytes:
            section = getattr(self._dwarf, f"{name[1:]}_sec")
            return bytes(section.stream.getvalue()) if section else b""

        return Dwarf(data_of, self.budget.spend)


def _symbol_at(
    address: int, starts: NDArray[Any], symbols: NDArray[Any], strings: memoryview
) -> tuple[str, int]:
    """The shortest name that covers an address, and the offset from there. Raises if none does."""
    at = int(starts.searchsorted(np.uint64(address), side="right"))
    names = [
        (bytes(strings[name : name + _MAX_NAME_BYTES]).partition(b"\0")[0], address - start)
        for name, *_, start, size in symbols[max(at - _MAX_ALIASES, 0) : at].tolist()
        if address < start + size
    ]
    name, offset = min(names, key=lambda each: len(each[0]))
    return plain_name(name.decode(errors="replace")), offset


def _attribute_of(entry: Any, name: str) -> Any:
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return attribute and attribute.value


def _is_read(section: Any) -> bool:
    return bool(section.name.startswith(DWARF_SECTIONS))


def _is_system(source: str) -> bool:
    return _SYSTEM_SOURCE.search(source) is not None
