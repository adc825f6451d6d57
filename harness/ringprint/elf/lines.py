"""Reads DWARF's tables of source lines, in a tenth of the time that pyelftools takes."""

import io
import posixpath
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE = range(5)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2  # extended
_PIECE = 16  # a reader that is on a budget pays for each read
_PATH_BY_OFFSET = b"\x01\x1f"  # DW_LNCT_path, as DW_FORM_line_strp
_PATH_IN_PLACE = b"\x01\x08"  # as DW_FORM_string, which Go uses
_MAX_FOLDERS_IN_PLACE = 4096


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
        return self.places[at - 1] if at else NOWHERE


NOWHERE = Place(None, None)


def is_bounded(tables: bytes, start: int) -> bool:
    """Whether a line table lists folders and files as compilers do, each taking up some bytes.

    Otherwise a header could make pyelftools build 2^64 empty ones.
    """
    length, version = struct.unpack_from("<IH", tables, start)
    if version < 5 or length >= len(tables):
        return bool(length < len(tables))
    stream = io.BytesIO(tables)
    stream.seek(start + 17 + tables[start + 17])  # past the lengths of the opcodes
    fields, form = stream.read(1), stream.read(2)
    if fields != b"\x01" or form not in (_PATH_BY_OFFSET, _PATH_IN_PLACE):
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
                rows += [*sequence, (address, NOWHERE)]
            sequence = []
        elif line:  # line 0 is the compiler's own code, which goes with the line before it
            sequence.append((address, place_of(file, line)))
    rows.sort(key=lambda row: (row[0], row[1] is not NOWHERE))
    return LineTable([address for address, _ in rows], [place for _, place in rows], files)


def rows_of(program: Any) -> Iterator[tuple[int, int, int | None]]:
    """The address, the file's number and the line. A line of None ends a sequence."""
    program.stream.seek(program.program_start_offset)
    starts = range(program.program_start_offset, program.program_end_offset, _PIECE)
    code = iter(b"".join(program.stream.read(min(_PIECE, starts.stop - at)) for at in starts))
    first, base, span = program["opcode_base"], program["line_base"], program["line_range"]
    unit, operands = program["minimum_instruction_length"], program["standard_opcode_lengths"]
    address, file, line = 0, 1, 1
    for opcode in code:
        if opcode >= first:
            address += (opcode - first) // span * unit
            line += base + (opcode - first) % span
            yield address, file, line
        elif opcode == _COPY:
            yield address, file, line
        elif opcode == _ADVANCE_PC:
            address += _number(code) * unit
        elif opcode == _ADVANCE_LINE:
            line += _number(code, is_signed=True)
        elif opcode == _SET_FILE:
            file = _number(code)
        elif opcode == _CONST_ADD_PC:
            address += (255 - first) // span * unit
        elif opcode == _FIXED_ADVANCE_PC:
            address += next(code) | next(code) << 8
        elif opcode == _EXTENDED:
            kind, *value = (next(code) for _ in range(_number(code)))
            if kind == _SET_ADDRESS:
                address = int.from_bytes(value[:8], "little")
            elif kind == _END_SEQUENCE:
                yield address, file, None
                address, file, line = 0, 1, 1
        else:
            for _ in range(operands[opcode - 1]):
                _number(code)


def _number(code: Iterator[int], *, is_signed: bool = False) -> int:
    """In LEB128."""
    value = 0
    for shift in range(0, 70, 7):
        byte = next(code)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value - (is_signed * (byte & 0x40) << shift + 1)
    raise ValueError("a number is too long")
