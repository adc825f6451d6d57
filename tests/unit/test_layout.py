"""The layouts and numbers in layout.py, against the DWARF of the kernel's headers."""

import ctypes
import io
import re

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from ringprint.base.errors import BadInput
from ringprint.base.resources import GUEST
from ringprint.build import toolchain
from ringprint.build.runtimes import kernel_of
from ringprint.elf.kernels import symbol_address
from ringprint.engines import notes, searching
from ringprint.engines.rings import protocol as boot_protocol
from ringprint.engines.rings import search_protocol as protocol
from ringprint.recording import layout
from ringprint.recording.context import CHECKS, MAX_SWITCHES, MEMORY_MODELS
from ringprint.recording.layout import Lane

_SIGNED = 5  # DW_ATE_signed


def name_of(die):
    return die.attributes["DW_AT_name"].value.decode() if "DW_AT_name" in die.attributes else ""


@pytest.fixture(scope="module")
def dwarf():
    """The kernel's structures by name, and the values of its enumerators."""
    headers = ("recorder/layout.h", "kernel/findings.h", "kernel/uapi.h", "search/protocol.h")
    source = "".join(f'#include "{name}"\n' for name in headers)
    # The kernel's own ELF file lacks the types that its optimised code does not need.
    flags = ["-ffreestanding", "-g", "-fno-eliminate-unused-debug-types", "-I.", "-xc", "-c", "-"]
    arguments = [*toolchain.freestanding_flags(), *flags, "-o", "-"]
    compiled = toolchain.clang(arguments, cwd=GUEST, stdin=source.encode())
    structures, numbers = {}, {}
    for unit in ELFFile(io.BytesIO(compiled)).get_dwarf_info().iter_CUs():
        for die in unit.iter_DIEs():
            if die.tag == "DW_TAG_structure_type" and die.has_children:
                structures[name_of(die)] = die
            elif die.tag == "DW_TAG_enumerator":
                numbers[name_of(die)] = die.attributes["DW_AT_const_value"].value
    return structures, numbers


def member(die):
    """Its name, offset, and the numpy name of its elements' type."""
    base = die
    while "DW_AT_type" in base.attributes:
        base = base.get_DIE_from_attribute("DW_AT_type")
    sign = "i" if base.attributes["DW_AT_encoding"].value == _SIGNED else "u"
    size = base.attributes["DW_AT_byte_size"].value
    return name_of(die), die.attributes["DW_AT_data_member_location"].value, f"{sign}{size}"


@pytest.mark.parametrize("lane", [lane for lane in Lane if lane != Lane.INPUT], ids=repr)
def test_an_entry_has_the_fields_of_its_structure(dwarf, lane):
    structure, ours = dwarf[0][f"rp_{lane.label}_entry"], layout.entry_type(lane, 4)
    fields = [(name, offset, type_.base.str[1:]) for name, (type_, offset) in ours.fields.items()]
    assert fields == [member(die) for die in structure.iter_children()]
    flexible = ours["vector"].itemsize if lane == Lane.EVENT else 0
    assert ours.itemsize - flexible == structure.attributes["DW_AT_byte_size"].value


@pytest.mark.parametrize(
    ("enumeration", "prefix"),
    [
        (layout.Lane, "RP_LANE_"),
        (layout.Syscall, "RP_SYS_"),
        (layout.Detail, "RP_DETAIL_"),
        (layout.Sync, "RP_SYNC_"),
        (layout.OutcomeKind, "OUTCOME_"),
        (layout.Deed, "DEED_"),
        (layout.Cause, "CAUSE_"),
        (layout.Reason, "REASON_"),
        (protocol.Goal, "GOAL_"),
        (protocol.Report, "REPORT_"),
        (searching.Gap, "GAP_"),
        (notes.NoteKind, "NOTE_"),
        (notes.Trait, "TRAIT_"),
    ],
)
def test_an_enumeration_has_the_kernels_numbers(dwarf, enumeration, prefix):
    theirs = {name: value for name, value in dwarf[1].items() if name.startswith(prefix)}
    assert {prefix + each.name: each.value for each in enumeration} == theirs


def test_checks_and_memory_models_are_in_the_kernels_order(dwarf):
    assert [dwarf[1][f"CHECK_{name.upper()}"] for name in CHECKS] == [1, 2, 4, 8]
    assert [dwarf[1][f"MODEL_{name.upper()}"] for name in MEMORY_MODELS] == [0, 1, 2]


def test_the_constants_are_the_headers():
    text = (GUEST / "recorder/layout.h").read_text() + (GUEST / "kernel/launch.h").read_text()
    macros = {
        name: int(value, 0) for name, value in re.findall(r"#define (\w+) (\d[\da-fx]*)", text)
    }
    assert macros["RP_BLOCK_ENTRIES"] == layout.BLOCK_ENTRIES
    assert macros["RP_NONE"] == layout.NONE
    assert macros["CHANNEL_ENTROPY"] == layout.ENTROPY_CHANNEL
    assert layout.entry_type(Lane.SYSCALL, 1).fields["arguments"][1] == layout.TEXT_OFFSET


@pytest.mark.parametrize(
    "name",
    [
        "planned_switch",
        "search",
        "share",
        "round",
        "progress",
        "coverage",
        "symptom",
        "failure",
        "shrunk",
        "note",
        "detour",
        "detoured",
        "phrase",
        "phrases",
    ],
)
def test_the_search_has_the_kernels_structures(dwarf, name):
    assert_same_fields(getattr(protocol, name.title().replace("_", "")), dwarf[0][name])


def test_a_steps_note_is_the_kernels(dwarf):
    assert_same_fields(np.ctypeslib.as_ctypes_type(notes.NOTE), dwarf[0]["step_note"])


def assert_same_fields(ours, theirs):
    assert [(field, getattr(ours, field).offset) for field, _ in ours._fields_] == [
        (name_of(die), die.attributes["DW_AT_data_member_location"].value)
        for die in theirs.iter_children()
    ]
    assert ctypes.sizeof(ours) == theirs.attributes["DW_AT_byte_size"].value


@pytest.mark.parametrize("name", ["launch", "launch_file", "settings"])
def test_a_boot_file_has_the_kernels_structure(dwarf, name):
    assert_same_fields(getattr(boot_protocol, name.title().replace("_", "")), dwarf[0][name])


def test_the_protocols_version_is_read_from_the_kernel():
    assert boot_protocol.protocol_of(kernel_of(1)) == 1
    assert boot_protocol.protocol_of(kernel_of()) == boot_protocol.KERNEL_PROTOCOL


def test_a_kernel_of_a_later_release_is_named_as_one():
    kernel = bytearray(kernel_of())
    address = symbol_address(kernel_of(), "kernel_protocol")
    kernel[next(ELFFile(io.BytesIO(kernel)).address_offsets(address))] += 1
    with pytest.raises(BadInput, match="Use the release that made it"):
        boot_protocol.protocol_of(bytes(kernel))


def test_the_search_has_the_kernels_numbers(dwarf):
    names = [f"STRATEGY_{name.upper().replace('-', '_')}" for name in searching.STRATEGIES]
    assert [dwarf[1][name] for name in names] == list(range(len(names)))
    text = (GUEST / "search/protocol.h").read_text()
    assert f"#define ROUND_SCHEDULES {searching.ROUND_SCHEDULES} " in text
    assert f"#define MAX_SWITCHES {MAX_SWITCHES}\n" in text
    assert f"#define FRAMES_A_NOTE {notes.FRAMES_A_NOTE}\n" in text
    assert f"#define LONGEST_SET_UP_TOLD {notes.LONGEST_SET_UP_TOLD} " in text
    assert f"#define MAX_EXHAUSTIVE_THREADS {searching.MAX_EXHAUSTIVE_THREADS}\n" in text
    assert f"#define MAX_EXHAUSTIVE_MOVES {searching.MAX_EXHAUSTIVE_MOVES}\n" in text
