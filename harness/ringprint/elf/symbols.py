"""Source lines and variable names from a program's ELF file.

The file may be a stranger's, and pyelftools fails on a broken one in many ways. Names are only
ever a help, so any failure just means that there is none.
"""

import io
import threading
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any

from ringprint.elf.budget import Budget
from ringprint.elf.data import Datum, part_of, size_of
from ringprint.elf.demangle import plain_name
from ringprint.elf.entries import At, Dwarf, Entry, Tag, Variable, number_at
from ringprint.elf.lines import NOWHERE, LineTable, Place, is_bounded, line_table
from ringprint.elf.sections import ABSOLUTE, FUNCTION, VARIABLE, Symbol, section_data, symbols_in

DWARF_SECTIONS = (".debug", ".eh_frame", ".gnu_debug")  # how the names begin of all that are read

_MAX_SYMBOLS = 1 << 18
_KEPT_NAMES = 1 << 14
_MAX_SECTIONS = 256
_MAX_NAME_BYTES = 4096
_DW_OP_FBREG = b"\x91"
_FROM_STACK_POINTER = b"\x77"  # DW_OP_breg7
_FRAME_POINTER = b"\x56"  # DW_OP_reg6
_STEPS = 20_000_000  # for all questions to DWARF's entries, of which a step reads about two
_SYSCALL = b"\x0f\x05"
_LIBC_PREFIX = "libc."
_STANDARD_HEADERS = ("ziglang/lib/libcxx", "ringprint/runtime/include/c++/")


class Symbols:
    """Reads only as much of the file as the questions so far have needed."""

    def __init__(self, elf: bytes) -> None:
        self._data = elf
        self._units: list[LineTable] = []
        self._entries: dict[int, Variable | None] = {}  # of variables, by their starts
        self._datum = lru_cache(_KEPT_NAMES)(self._find_datum)
        self._unread = self._read_units()
        self._reading = threading.Lock()  # recordings of one program share this, across threads

    def place(self, pc: int) -> Place:
        """The file and line of an instruction, or two Nones if it has none of the user's."""
        with self._reading:
            for unit in self._all_units() if pc else ():
                if (place := unit.place(pc)) is not NOWHERE:
                    return _shown(place)
        return NOWHERE

    @property
    def variable_bounds(self) -> list[int]:
        """The addresses at which a global or static variable starts or ends, in order."""
        return sorted(
            {edge for start, size, _ in self._variables for edge in (start, start + size)}
        )

    def variable(self, address: int) -> str | None:
        """The global or static variable that holds an address, as `symbol` or `symbol+offset`."""
        if found := self._variable_at(address):
            start, name = found
            return plain_name(name) + (f"+{address - start}" if address > start else "")
        return None

    def datum(self, address: int, size: int, words: Iterable[str] = ()) -> Datum | None:
        """The same as the source spells it. `size` and `words` are as for `part_of`."""
        return self._datum(address, size, frozenset(words))

    def _find_datum(self, address: int, size: int, words: frozenset[str]) -> Datum | None:
        if not (found := self._variable_at(address)):
            return None
        start, symbol = found
        if start not in self._entries:
            self._entries[start] = None
            with suppress(Exception):
                self._entries[start] = self._dwarf.variable_at(start)
        return global_datum(symbol, self._entries[start], address - start, size, words)

    def _variable_at(self, address: int) -> tuple[int, str] | None:
        at = bisect_right(self._variables, address, key=lambda variable: variable[0])
        start, size, name = self._variables[at - 1] if at else (0, 0, "")
        return (start, name) if address < start + size else None

    @cached_property
    def _dwarf(self) -> Dwarf:
        return Dwarf(lambda name: section_data(self._data, name) or b"", Budget(_STEPS).spend)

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
            is_read = section.name.startswith(DWARF_SECTIONS)
            too_long = is_read and section["sh_size"] > len(self._data)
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


def global_datum(
    symbol: str, variable: Variable | None, offset: int, size: int, words: Container[str] = ()
) -> Datum:
    """A part of the variable that has this symbol, and this entry if DWARF has one."""
    name, kind = plain_name(symbol), None
    with suppress(Exception):
        # In C, the symbol of a piece or of a function's static variable has more than its name.
        if variable:
            entry, offset = variable.entry, offset + variable.offset
            name, kind = entry.name if "." in name and entry.name else name, entry.get(At.TYPE)
    return part_of(name, kind, offset, size, words)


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
            calls = [each for each in self._dwarf.scopes_at(pc) if each.tag == Tag.INLINED]
            with self._reading:
                units = self._all_units() if calls else ()
                files = next(unit.files for unit in units if unit.place(pc) is not NOWHERE)
            for call in calls:
                place = _shown(Place(files[call.get(At.CALL_FILE)], call.get(At.CALL_LINE)))
                functions.append(plain_name(call.get(At.LINKAGE_NAME) or call.name))
                places.append(place)
        return list(zip(functions, [*places, self.place(pc)], strict=True))[::-1]

    def scopes(self, pc: int) -> list[dict[str, Entry]]:
        """For each of `calls`, the types of the variables that it can see."""
        seen: list[dict[str, Entry]] = []
        with suppress(Exception):
            for scope in self._dwarf.scopes_at(pc):
                if scope.tag != Tag.BLOCK:
                    seen.append({})
                # An inlined copy may lack the variables that the optimiser has removed.
                origin = scope.own(At.ABSTRACT_ORIGIN)
                for each in [*(origin.children if origin else ()), *scope.children]:
                    if each.tag in (Tag.VARIABLE, Tag.PARAMETER) and each.name:
                        seen[-1][each.name] = each.get(At.TYPE)
        return seen[::-1]

    def type_of(self, variable: str) -> Entry | None:
        """Of a global one."""
        with suppress(Exception):
            found = self._dwarf.variable_at(self._starts[variable])
            return found.entry.get(At.TYPE) if found else None
        return None

    @cached_property
    def _starts(self) -> dict[str, int]:
        return {name: start for start, _, name in self._variables}

    def is_hook(self, pc: int) -> bool:
        """Whether the program enters the kernel here, as against calling a function that does."""
        with suppress(Exception), self._reading:
            return self._data.startswith(_SYSCALL, next(self._elf.address_offsets(pc)))
        return False

    def function_start(self, pc: int) -> int | None:
        found = self._function_at(pc)
        return found[0] if found else None

    def local(self, pc: int, offset: int, frame_size: int = 0) -> tuple[str, Entry, int] | None:
        """The variable at an offset from the frame pointer at `pc`, its type, and the offset in it.

        Variables of different blocks may share a place, so those in scope come first. In a frame
        that is aligned anew, places count from the stack pointer, which takes `frame_size`.
        """
        with suppress(Exception):
            scopes = self._dwarf.scopes_at(pc)
            if scopes[0].own(At.FRAME_BASE) != _FRAME_POINTER:
                return None
            shifts = {_DW_OP_FBREG: 0} | ({_FROM_STACK_POINTER: frame_size} if frame_size else {})
            inside = (each for scope in scopes[::-1] for each in scope.children)
            for each in chain(inside, _descendants(scopes[0])):
                place = each.own(At.LOCATION)
                if isinstance(place, bytes) and place[:1] in shifts and each.name:
                    start, end = number_at(place, 1, is_signed=True)
                    start, kind = start - shifts[place[:1]], each.get(At.TYPE)
                    # A class that only the library describes has no size.
                    if end == len(place) and 0 <= offset - start < (size_of(kind) or 1):
                        return each.name, kind, offset - start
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


def _descendants(scope: Entry) -> Iterator[Entry]:
    for each in scope.children:
        yield each
        yield from _descendants(each)


def _shown(place: Place) -> Place:
    return NOWHERE if (place.file or "").startswith(_STANDARD_HEADERS) else place
