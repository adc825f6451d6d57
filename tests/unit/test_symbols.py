"""Source lines and names from a program's ELF file, whole or broken."""

import io
import struct

import pytest
from elftools.elf.elffile import ELFFile
from ringprint.build.program import build_program
from ringprint.elf.symbols import Symbols
from support import write
from support.samples import golden


def test_lines_and_variables_of_a_program_in_several_files(tmp_path):
    write(
        tmp_path / "main.c", "int table[8];\nint other(void);\nint main(void) { return other(); }"
    )
    write(tmp_path / "lib/other.c", '#include "own.h"\n\nint other(void) { return inner(); }')
    write(tmp_path / "lib/own.h", "extern int table[];\nstatic int inner(void) { return *table; }")
    built = build_program(tmp_path, ["main.c", "lib/other.c"], [], "sync")
    table = ELFFile(io.BytesIO(built.elf)).get_section_by_name(".symtab")
    at = {each.name: each["st_value"] for each in table.iter_symbols()}
    symbols = Symbols(built.elf)
    assert symbols.place(at["main"]) == ("main.c", 3)
    assert symbols.place(1) == symbols.place(1 << 40) == (None, None)
    assert symbols.place(at["other"]) == ("lib/other.c", 3)
    assert symbols.place(at["inner"] + 1) == ("lib/own.h", 2)
    assert symbols.address("table") == at["table"]
    assert [symbols.variable(at["table"] + offset) for offset in (0, 31)] == ["table", "table+31"]
    assert symbols.variable(at["main"]) is symbols.address("absent") is None


@pytest.mark.parametrize("keep", [0, 3, 64, 5000, -100])
def test_a_truncated_file_has_no_names(keep):
    symbols = Symbols(golden().program[:keep])
    assert symbols.place(golden().event(0, 0).pc) == (None, None)
    assert symbols.address("lock") is None


def test_a_section_that_claims_a_terabyte_is_not_allocated():
    elf, pc = bytearray(golden().program), golden().event(0, 0).pc
    parsed = ELFFile(io.BytesIO(elf))
    header = parsed["e_shoff"] + 64 * parsed.get_section_index(".debug_line")
    struct.pack_into("<I", elf, header + 4, 8)  # SHT_NOBITS
    struct.pack_into("<Q", elf, header + 32, 1 << 40)
    assert golden().symbols.place(pc).file == "paper.c"
    assert Symbols(bytes(elf)).place(pc) == (None, None)


def test_a_line_table_that_claims_endless_empty_folders_is_not_read():
    elf, pc = bytearray(golden().program), golden().event(0, 0).pc
    start = ELFFile(io.BytesIO(elf)).get_section_by_name(".debug_line")["sh_offset"]
    formats = start + 17 + elf[start + 17]
    elf[formats : formats + 10] = b"\0" + b"\xff" * 8 + b"\x7f"  # no fields, and 2^63 − 1 folders
    assert Symbols(bytes(elf)).place(pc) == (None, None)
