"""The names of functions and of local variables. As in `Symbols`, a failure means no name."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from ringprint.symbols import Symbols

_DW_OP_FBREG = 0x91
_FRAME_POINTER = [0x56]  # DW_OP_reg6
_LIBC_PREFIX = "libc."


class Names(Symbols):
    @cached_property
    def marks(self) -> dict[str, int]:
        """The addresses that the linker script names."""
        with suppress(Exception):
            return {s.name: s["st_value"] for s in self._symbols if s.name.startswith("__rp_")}
        return {}

    def function(self, pc: int) -> str | None:
        found = self._function_at(pc)
        return found[2].removeprefix(_LIBC_PREFIX).removeprefix("__rp_") if found else None

    def function_start(self, pc: int) -> int | None:
        found = self._function_at(pc)
        return found[0] if found else None

    def local(self, pc: int, offset: int) -> tuple[str, int] | None:
        """The variable at an offset from the frame pointer at `pc`, and the offset within it."""
        with suppress(Exception):
            for low, high, function in self._subprograms:
                if low <= pc < high:
                    for name, start, size in _locals(function):
                        if start <= offset < start + size:
                            return name, offset - start
        return None

    def _function_at(self, pc: int) -> tuple[int, int, str] | None:
        at = bisect_right(self._functions, pc, key=lambda function: function[0])
        return self._functions[at - 1] if at and pc < self._functions[at - 1][1] else None

    @cached_property
    def _symbols(self) -> list[Any]:
        return list(self._elf.get_section_by_name(".symtab").iter_symbols())

    @cached_property
    def _functions(self) -> list[tuple[int, int, str]]:
        with suppress(Exception):
            functions = [
                s for s in self._symbols if s["st_info"]["type"] == "STT_FUNC" and s["st_size"]
            ]
            # Of several names for one function, the last is used: the shortest.
            functions.sort(key=lambda each: (each["st_value"], -len(each.name)))
            return [(f["st_value"], f["st_value"] + f["st_size"], f.name) for f in functions]
        return []

    @cached_property
    def _subprograms(self) -> list[tuple[int, int, Any]]:
        dwarf = self._elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        return [
            (low := _value(entry, "low_pc"), low + _value(entry, "high_pc"), entry)
            for unit in dwarf.iter_CUs()
            for entry in unit.get_top_DIE().iter_children()
            if _value(entry, "frame_base") == _FRAME_POINTER
        ]


def _value(entry: Any, name: str) -> Any:
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return attribute and attribute.value


def _locals(scope: Any) -> Iterator[tuple[str, int, int]]:
    for entry in scope.iter_children():
        location = _value(entry, "location")
        if isinstance(location, list) and location[:1] == [_DW_OP_FBREG]:
            start = scope.cu.structs.the_Dwarf_sleb128.parse(bytes(location[1:]))
            if _value(entry, "abstract_origin"):
                entry = entry.get_DIE_from_attribute("DW_AT_abstract_origin")
            if name := _value(entry, "name"):
                yield name.decode(errors="replace"), start, _size(entry)
        else:
            yield from _locals(entry)


def _size(entry: Any) -> int:
    if entry.tag == "DW_TAG_pointer_type":
        return 8
    size: int = _value(entry, "byte_size") or _size(entry.get_DIE_from_attribute("DW_AT_type"))
    if entry.tag == "DW_TAG_array_type":
        for dimension in entry.iter_children():
            size *= _value(dimension, "count") or 0
    return size
