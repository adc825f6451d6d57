"""Source lines and variable names from a program's ELF file.

The file may be a stranger's, and pyelftools fails on a broken one in many ways. Names are only
ever a help, so any failure just means that there is none.
"""

import io
import posixpath
import struct
import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from typing import Any, NamedTuple

from ringprint.elf.demangle import plain_name
from ringprint.elf.lines import rows_of
from ringprint.elf.sections import ABSOLUTE, FUNCTION, VARIABLE, Symbol, symbols_in

_MAX_SYMBOLS = 1 << 18
_MAX_SECTIONS = 256
_MAX_NAME_BYTES = 4096
_PATH_BY_OFFSET = b"\x01\x1f"  # DW_LNCT_path, as DW_FORM_line_strp
_PATH_IN_PLACE = b"\x01\x08"  # as DW_FORM_string, which Go uses
_MAX_FOLDERS_IN_PLACE = 4096

_DW_OP_FBREG = 0x91
_FRAME_POINTER = [0x56]  # DW_OP_reg6
_LIBC_PREFIX = "libc."
_STANDARD_HEADERS = ("ziglang/lib/libcxx", "ringprint/runtime/include/c++/")


class Place(NamedTuple):
    file: str | None
    line: int | None


class LineTable(NamedTuple):
    """One compilation unit's line table: each place holds from its address to the next."""

    addresses: list[int]
    places: list[Place]
    files: list[str]  # by their numbers

    def place(self, pc: int) -> Place:
        at = bisect_right(self.addresses, pc)
        return self.places[at - 1] if at else _NOWHERE


_NOWHERE = Place(None, None)


class Symbols:
    """Reads only as much of the file as the questions so far have needed."""

    def __init__(self, elf: bytes) -> None:
        self._data = elf
        self._units: list[LineTable] = []
        self._unread = self._read_units()
        self._reading = threading.Lock()  # recordings of one program share this, across threads

    def place(self, pc: int) -> Place:
        """The file and line of an instruction, or two Nones if it has none of the user's."""
        with self._reading:
            for unit in self._all_units() if pc else ():
                if (place := unit.place(pc)) is not _NOWHERE:
                    return _shown(place)
        return _NOWHERE

    @property
    def variable_bounds(self) -> list[int]:
        """The addresses at which a global or static variable starts or ends, in order."""
        return sorted(
            {edge for start, size, _ in self._variables for edge in (start, start + size)}
        )

    def variable(self, address: int) -> str | None:
        """The global or static variable that holds an address, as `name` or `name+offset`."""
        at = bisect_right(self._variables, address, key=lambda variable: variable[0])
        if at:
            start, size, name = self._variables[at - 1]
            if address < start + size:
                return plain_name(name) + (f"+{address - start}" if address > start else "")
        return None

    def address(self, name: str) -> int | None:
        """Where a global or static variable starts."""
        found = (start for start, _, each in self._variables if name in (each, plain_name(each)))
        return next(found, None)

    def absolute(self, value: int) -> str | None:
        """The symbol to which the linker gave this value, outside any section."""
        found = (s.name for s in self._symbols if (s.value, s.section) == (value, ABSOLUTE))
        return next(map(plain_name, found), None)

    def names(self) -> list[str]:
        return [plain_name(name) for _, _, name in self._variables]

    @cached_property
    def _elf(self) -> Any:
        from elftools.elf.elffile import ELFFile

        elf: Any = ELFFile(io.BytesIO(self._data))
        if elf.num_sections() > _MAX_SECTIONS:
            raise ValueError("too many sections")
        for section in elf.iter_sections():
            # pyelftools would allocate or inflate whatever size such a section claims.
            too_long = section.name not in (".bss", ".tbss") and section["sh_size"] > len(
                self._data
            )
            if too_long or section.compressed or section.name.startswith(".zdebug"):
                raise ValueError("a section is larger than the file")
            # Many entries could share one huge name, and each would get a copy.
            has_paths = section.name == ".debug_line_str"
            if has_paths and max(map(len, section.data().split(b"\0"))) > _MAX_NAME_BYTES:
                raise ValueError("a name is too long")
        return elf

    @cached_property
    def _symbols(self) -> list[Symbol]:
        with suppress(Exception):
            return list(islice(symbols_in(self._data, _MAX_NAME_BYTES), _MAX_SYMBOLS))
        return []

    @cached_property
    def _variables(self) -> list[tuple[int, int, str]]:
        return sorted(
            (s.value, s.size, s.name) for s in self._symbols if s.type == VARIABLE and s.size
        )

    def _all_units(self) -> Iterator[LineTable]:
        yield from self._units
        for unit in self._unread:
            self._units.append(unit)
            yield unit

    def _read_units(self) -> Iterator[LineTable]:
        with suppress(Exception):
            dwarf = self._elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
            tables, end = dwarf.debug_line_sec.stream.getvalue(), 0
            for unit in dwarf.iter_CUs():
                start = unit.get_top_DIE().attributes["DW_AT_stmt_list"].value
                if start >= end and is_bounded(tables, start):  # so no byte is read twice
                    program = dwarf.line_program_for_CU(unit)
                    end = program.program_end_offset
                    yield line_table(program)


def is_bounded(tables: bytes, start: int) -> bool:
    """Whether a line table lists folders and files as compilers do, each taking up some bytes.

    Otherwise a header could make pyelftools build 2^64 empty ones.
    """
    length, version = struct.unpack_from("<IH", tables, start)
    if version < 5 or length >= len(tables):
        return bool(length < len(tables))
    stream = io.BytesIO(tables)
    stream.seek(start + 17 + tables[start + 17])  # past the lengths of the opcodes
    if stream.read(1) != b"\x01" or (form := stream.read(2)) not in (
        _PATH_BY_OFFSET,
        _PATH_IN_PLACE,
    ):
        return False
    folders = shift = 0
    while (byte := stream.read(1)[0]) >= 0x80 and shift < 28:
        folders, shift = folders | (byte & 0x7F) << shift, shift + 7
    folders |= byte << shift
    if form == _PATH_BY_OFFSET:
        stream.seek(4 * folders, io.SEEK_CUR)
    elif folders > _MAX_FOLDERS_IN_PLACE:
        return False
    else:
        for _ in range(folders):
            stream.seek(tables.index(0, stream.tell(), start + length) + 1)
    return byte < 0x80 and stream.read(1) != b"\0" and stream.read(2) == form


def line_table(program: Any) -> LineTable:
    first = 0 if program["version"] >= 5 else 1  # the number of the first file and folder
    folders = [b""] * first + list(program["include_directory"])
    files = [""] * first + [
        posixpath.normpath(posixpath.join(folders[each.dir_index], each.name)).decode(
            errors="replace"
        )
        for each in program["file_entry"]
    ]
    rows: list[tuple[int, Place]] = []
    sequence: list[tuple[int, Place]] = []
    place_of = cache(lambda file, line: Place(files[file], line))
    for address, file, line in rows_of(program):
        if line is None:
            if sequence and sequence[0][0]:  # code that the linker dropped lies at 0
                rows += [*sequence, (address, _NOWHERE)]
            sequence = []
        elif line:  # line 0 is the compiler's own code, which goes with the line before it
            sequence.append((address, place_of(file, line)))
    rows.sort(key=lambda row: (row[0], row[1] is not _NOWHERE))
    return LineTable([address for address, _ in rows], [place for _, place in rows], files)


class Names(Symbols):
    @cached_property
    def marks(self) -> dict[str, int]:
        """The addresses that the linker script names."""
        return {s.name: s.value for s in self._symbols if s.name.startswith("__rp_")}

    def function(self, pc: int) -> str | None:
        found = self._function_at(pc)
        return found and plain_name(found[2].removeprefix(_LIBC_PREFIX).removeprefix("__rp_"))

    def calls(self, pc: int) -> list[tuple[str | None, Place]]:
        """The function at `pc` and those that it was inlined into, each with its own place."""
        functions, places = [self.function(pc)], []
        with suppress(Exception):
            scope = self._subprogram_at(pc)
            with self._reading:
                files = next(u.files for u in self._all_units() if u.place(pc) is not _NOWHERE)
            while scope := next((e for e in scope.iter_children() if covers(e, pc)), None):
                if scope.tag == "DW_TAG_inlined_subroutine":
                    place = Place(
                        files[attribute_of(scope, "call_file")], attribute_of(scope, "call_line")
                    )
                    functions.append(_name_of_inlined(scope))
                    places.append(_shown(place))
        return list(zip(functions, [*places, self.place(pc)], strict=True))[::-1]

    def function_start(self, pc: int) -> int | None:
        found = self._function_at(pc)
        return found[0] if found else None

    def local(self, pc: int, offset: int) -> tuple[str, int] | None:
        """The variable at an offset from the frame pointer at `pc`, and the offset within it."""
        with suppress(Exception):
            for name, start, size in _locals(self._subprogram_at(pc)):
                if start <= offset < start + size:
                    return name, offset - start
        return None

    def _function_at(self, pc: int) -> tuple[int, int, str] | None:
        at = bisect_right(self._functions, pc, key=lambda function: function[0])
        return self._functions[at - 1] if at and pc < self._functions[at - 1][1] else None

    @cached_property
    def _functions(self) -> list[tuple[int, int, str]]:
        functions = [s for s in self._symbols if s.type == FUNCTION and s.size]
        # Of several names for one function, the last is used: the shortest.
        functions.sort(key=lambda each: (each.value, -len(each.name)))
        return [(each.value, each.value + each.size, each.name) for each in functions]

    def _subprogram_at(self, pc: int) -> Any:
        """Reads only the compilation unit that has the instruction."""
        top = next(entry for span, entry in self._unit_spans if pc in span)
        if top.offset not in self._subprograms:
            found = [(span, each) for each in _subprograms_in(top) for span in _spans(each)]
            self._subprograms[top.offset] = found
        return next(entry for span, entry in self._subprograms[top.offset] if pc in span)

    @cached_property
    def _subprograms(self) -> dict[int, list[tuple[range, Any]]]:
        return {}

    @cached_property
    def _unit_spans(self) -> list[tuple[range, Any]]:
        dwarf = self._elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        tops = (unit.get_top_DIE() for unit in dwarf.iter_CUs())
        return [(span, top) for top in tops for span in _spans(top)]


def _subprograms_in(scope: Any) -> Iterator[Any]:
    for entry in scope.iter_children():
        if entry.tag == "DW_TAG_namespace":
            yield from _subprograms_in(entry)
        elif attribute_of(entry, "frame_base") == _FRAME_POINTER:
            yield entry


def _name_of_inlined(call: Any) -> str:
    function = call.get_DIE_from_attribute("DW_AT_abstract_origin")
    if attribute_of(function, "specification") and not attribute_of(function, "linkage_name"):
        function = function.get_DIE_from_attribute("DW_AT_specification")
    name = attribute_of(function, "linkage_name") or attribute_of(function, "name")
    return plain_name(name.decode(errors="replace"))


def _shown(place: Place) -> Place:
    return _NOWHERE if (place.file or "").startswith(_STANDARD_HEADERS) else place


def attribute_of(entry: Any, name: str) -> Any:
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return attribute and attribute.value


def covers(entry: Any, pc: int) -> bool:
    """Whether an entry of the DWARF tree has code at `pc`."""
    return any(pc in span for span in _spans(entry))


def _spans(entry: Any) -> Iterator[range]:
    from elftools.dwarf.ranges import BaseAddressEntry

    if (ranges := attribute_of(entry, "ranges")) is not None:
        base = attribute_of(entry.cu.get_top_DIE(), "low_pc") or 0
        for each in entry.dwarfinfo.range_lists().get_range_list_at_offset(ranges, entry.cu):
            if isinstance(each, BaseAddressEntry):
                base = each.base_address
            else:
                start = 0 if each.is_absolute else base
                yield range(start + each.begin_offset, start + each.end_offset)
        return
    low, high = attribute_of(entry, "low_pc"), entry.attributes.get("DW_AT_high_pc")
    if low and high:  # code that the linker dropped lies at 0
        yield range(low, high.value + (0 if high.form.startswith("DW_FORM_addr") else low))


def _locals(scope: Any) -> Iterator[tuple[str, int, int]]:
    for entry in scope.iter_children():
        location = attribute_of(entry, "location")
        if isinstance(location, list) and location[:1] == [_DW_OP_FBREG]:
            start = scope.cu.structs.the_Dwarf_sleb128.parse(bytes(location[1:]))
            if attribute_of(entry, "abstract_origin"):
                entry = entry.get_DIE_from_attribute("DW_AT_abstract_origin")
            if name := attribute_of(entry, "name"):
                yield name.decode(errors="replace"), start, _size(entry)
        else:
            yield from _locals(entry)


def _size(entry: Any) -> int:
    if entry.tag.endswith(("pointer_type", "reference_type")):
        return 8
    if attribute_of(entry, "declaration"):  # a class that only the library describes
        return 1
    size: int = attribute_of(entry, "byte_size") or _size(
        entry.get_DIE_from_attribute("DW_AT_type")
    )
    if entry.tag == "DW_TAG_array_type":
        for dimension in entry.iter_children():
            size *= attribute_of(dimension, "count") or 0
    return size
