"""Source lines and names from a program's ELF file, whole or broken."""

import io
import struct
import subprocess

import pytest
from elftools.elf.elffile import ELFFile
from ringprint.build.image import build_image
from ringprint.build.program import build_program
from ringprint.elf.demangle import plain_name
from ringprint.elf.lines import rows_of
from ringprint.elf.symbols import Names, Symbols
from support import PROGRAMS, write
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


def test_a_large_section_of_zeros_under_any_name_leaves_the_lines(tmp_path):
    """Kernels keep their stacks and page tables in such sections."""
    stacks = r'__asm__(".pushsection .stacks, \"aw\", @nobits; .skip 1 << 20; .popsection");'
    write(tmp_path / "kernel.c", f"{stacks}\nvoid start(void) {{ }}")
    write(tmp_path / "kernel.ld", "SECTIONS { . = 0x100000; .text : { *(.text*) } }")
    built = build_image(tmp_path, ["kernel.c"], [], "kernel.ld")
    assert Symbols(built.elf).place(0x100000) == ("kernel.c", 2)


def test_a_line_table_that_claims_endless_empty_folders_is_not_read():
    elf, pc = bytearray(golden().program), golden().event(0, 0).pc
    start = ELFFile(io.BytesIO(elf)).get_section_by_name(".debug_line")["sh_offset"]
    formats = start + 17 + elf[start + 17]
    elf[formats : formats + 10] = b"\0" + b"\xff" * 8 + b"\x7f"  # no fields, and 2^63 − 1 folders
    assert Symbols(bytes(elf)).place(pc) == (None, None)


def test_a_very_long_symbol_leaves_the_other_names_and_the_lines(tmp_path):
    write(tmp_path / "main.c", f"int {'long' * 2000}, table[8];\nint main(void) {{ return 0; }}")
    names = Names(build_program(tmp_path, ["main.c"], [], "sync").elf)
    assert names.variable(names.address("table")) == "table"
    assert names.place(names.marks["__rp_text_start"]) == ("main.c", 2)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("counter", "counter"),
        ("_Zork", "_Zork"),
        ("_ZN12_GLOBAL__N_14bank5aliceE", "bank::alice"),
        ("_ZGVZ4takeiE7tickets", "guard variable for take::tickets"),
        ("_ZZ4mainENK3$_0clEv", "main::lambda"),
        ("_ZNSt3__16vectorIiNS_9allocatorIiEEE9push_backB8ne190107EOi", "std::vector::push_back"),
        ("_Z3maxIiET_S0_S0_", "max"),
        ("_ZlsR3OutRKi", "operator<<"),
        ("_Znwm", "operator new"),
        ("_ZN4Task3runEv.resume", "Task::run"),
        ("_ZN5queue4push17h0123456789abcdefE", "queue::push"),
        ("_ZN3ids28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "ids::{{closure}}"),
        ("_ZN30_$LT$a..B$u20$as$u20$c..Go$GT$2go17h0123456789abcdefE", "<a::B as c::Go>::go"),
    ],
)
def test_a_mangled_name_is_shown_without_its_types(symbol, name):
    assert plain_name(symbol) == name


def test_a_symbol_that_stands_for_terabytes_is_not_spelt_out():
    doubling = "".join(f"S0_IS{n}_S{n}_E" for n in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    assert plain_name(f"_ZN4deep4nestE1AIiiE{doubling}") == "deep::nest"


@pytest.mark.parametrize("version", [2, 4, 5])
def test_line_programs_run_as_pyelftools_runs_them(tmp_path, version):
    source, made = PROGRAMS / "project" / "main.c", tmp_path / "main.so"
    flags = ["-O2", f"-gdwarf-{version}", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, source, "-o", made], check=True)
    dwarf = ELFFile(io.BytesIO(made.read_bytes())).get_dwarf_info()
    program = dwarf.line_program_for_CU(next(dwarf.iter_CUs()))
    states = [entry.state for entry in program.get_entries() if entry.state]
    assert len(states) > 50
    assert list(rows_of(program)) == [
        (each.address, each.file, None if each.end_sequence else each.line) for each in states
    ]
