"""Reading a command's archive and the launcher's report, which may both be a stranger's."""

import contextlib
import random
import struct
import subprocess

import pytest
import zstandard
from ringprint.base.errors import BadEvidence
from ringprint.elf.budget import Budget
from ringprint.elf.module import Module
from ringprint.recording import archive
from ringprint.recording.archive import Archive, Entry, EntryKind, pack
from ringprint.recording.ending import read_ending
from support.linux import PROGRAMS, cc, marked

LAST = Entry(EntryKind.PROGRAM, "/program")
BASE, STACK = 0x5555_0000_0000, 0x7FFF_0000_0000
EXIT, SIGNAL = 1, 2


def record(kind, data):
    return struct.pack("<II", kind, len(data)) + data


def ending(how, value):
    return record(1, struct.pack("<IIII", how, value, 100, 0))


def crash(pc):
    """The report of a store through a null pointer at `pc` in /program."""
    maps = f"{BASE:x}-{BASE + (1 << 20):x} r-xp 00000000 00:02 7     /program\n"
    registers = [0] * 27
    registers[16], registers[19] = BASE + pc, STACK
    thread = struct.pack("<IIiiQ27Q16s", 100, 101, 11, 1, 0, *registers, b"name\n")
    stack = struct.pack("<Q", STACK) + bytes(64)
    return record(2, maps.encode()) + record(3, thread) + record(4, stack) + ending(SIGNAL, 11)


def with_program(data):
    return pack([Entry(EntryKind.FILE, "/program", data), LAST])


def address_of(path, name):
    lines = subprocess.check_output(["nm", path], text=True).splitlines()
    return next(int(line.split()[0], 16) for line in lines if line.endswith(f" {name}"))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Its bytes, and the address of its one store."""
    path = tmp_path_factory.mktemp("built") / "own.so"
    cc("library.c", path, "-O2", "-shared", "-fcf-protection=none")
    return path.read_bytes(), address_of(path, "write_through")


def test_a_crash_is_placed_from_the_report_and_the_archive_alone(library):
    data, pc = library
    found = read_ending(crash(pc), with_program(data))
    assert (found.kind, found.status, found.signal, found.thread) == ("fault", 139, "SIGSEGV", 101)
    assert (found.file, found.line) == marked("library.c", "library")
    assert [frame.function for frame in found.threads[0].frames] == ["write_through"]


@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-gdwarf-5", "-ffunction-sections"]])
def test_code_from_a_system_header_is_placed_where_it_was_inlined(tmp_path, flags):
    path = cc("inlined.c", tmp_path / "own.so", "-O2", "-shared", "-fcf-protection=none", *flags)
    found = read_ending(crash(address_of(path, "load")), with_program(path.read_bytes()))
    assert (found.file, found.line) == marked("inlined.c", "inlined")


@pytest.mark.parametrize(
    ("how", "value", "expected"),
    [
        (EXIT, 0, ("exit", 0, None)),
        (EXIT, 139, ("exit", 139, None)),
        (SIGNAL, 6, ("assert", 134, "SIGABRT")),
        (SIGNAL, 9, ("fault", 137, "SIGKILL")),
        (SIGNAL, 40, ("fault", 168, "signal 40")),
    ],
)
def test_a_status_is_as_a_shell_reports_it(how, value, expected):
    found = read_ending(ending(how, value), pack([LAST]))
    assert (found.kind, found.status, found.signal) == expected


def test_a_report_that_was_cut_short_is_no_ending(library):
    report = crash(library[1])
    assert not any(read_ending(report[:size], b"") for size in range(len(report)))


@pytest.mark.parametrize(
    "report",
    [
        record(9, b""),
        record(1, b""),
        record(3, b"x"),
        record(4, bytes(8)),
        ending(9, 0),
        record(2, b"") * 999,
    ],
    ids=range(6),
)
def test_a_damaged_report_is_bad_evidence(report):
    with pytest.raises(BadEvidence):
        read_ending(report, pack([LAST]))


def test_damage_to_a_report_or_a_program_raises_nothing_else(library):
    data, pc = library
    chance = random.Random(1)

    def damaged(whole):
        changed = bytearray(whole)
        places = [at for at, byte in enumerate(whole) if byte]
        for at in chance.sample(places, 4):
            changed[at] = chance.choice([0, 0x7F, 0xFF, chance.randrange(256)])
        return bytes(changed)

    lines = {read_ending(crash(pc), with_program(damaged(data))).line for _ in range(60)}
    assert {None, marked("library.c", "library")[1]} <= lines
    for _ in range(60):
        with contextlib.suppress(BadEvidence):
            read_ending(damaged(crash(pc)), with_program(data))


def test_a_file_that_takes_too_much_work_has_no_line(library):
    data, pc = library
    assert Module(data, Budget(100_000)).users_place(pc).file == str(PROGRAMS / "library.c")
    assert Module(data, Budget(1000)).users_place(pc) is None


def compressed(content, **options):
    return zstandard.ZstdCompressor(**options).compress(content)


WHOLE = Archive(pack([LAST])).content


@pytest.mark.parametrize(
    "stored",
    [
        b"",
        pack([LAST])[:-1],
        pack([LAST]) + b"x",
        pack([Entry(EntryKind.FOLDER, "/no-program")]),
        pack([LAST, LAST]),
        pack([Entry(EntryKind.FOLDER, "x" * 5000), LAST]),
        compressed(struct.pack("<IIQ", 99, 0, 0) + WHOLE),
        compressed(struct.pack("<IIQ", EntryKind.FILE, 0, 1 << 63) + WHOLE),
        compressed(WHOLE, write_content_size=False),
    ],
    ids=range(9),
)
def test_a_damaged_archive_is_bad_evidence(stored):
    with pytest.raises(BadEvidence):
        Archive(stored)


@pytest.mark.parametrize(("limit", "words"), [("MAX_BYTES", "size"), ("MAX_ENTRIES", "too many")])
def test_an_archive_past_a_limit_is_refused(monkeypatch, limit, words):
    stored = pack([*[Entry(EntryKind.FOLDER, "/a")] * 100, LAST])
    assert len(Archive(stored).entries) == 101
    monkeypatch.setattr(archive, limit, 100)
    with pytest.raises(BadEvidence, match=words):
        Archive(stored)
