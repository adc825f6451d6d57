"""All of the C++ library: its index is whole, and it behaves as the host's does."""

import subprocess

import pytest
from ringprint.build import cxx, libc
from ringprint.build.runtimes import open_runtime
from ringprint.elf.sections import symbols_in
from support import DEADLINE_S, PROGRAMS, answer, round_trip


@pytest.mark.parametrize("order", ["memory", "sync"])
def test_whatever_a_file_needs_is_found(order):
    with open_runtime() as runtime:
        built = cxx.build_files(list(cxx._recipe()["files"]), order, runtime)
        in_libc = libc.names_of(runtime)
        needed = {name for _, symbols in built.values() for name in symbols.needed}
        lacking = cxx.build_cxx(needed, set(), order, runtime).needed
        assert {name for name in lacking if name not in in_libc} <= {
            "__start___lcxx_override",
            "__stop___lcxx_override",
        }


def test_whatever_a_file_exports_is_in_the_index():
    with open_runtime() as runtime:
        built = cxx.build_files(list(cxx._recipe()["files"]), "memory", runtime)
    exported = {
        (file, symbol.name)
        for file, (data, _) in built.items()
        for symbol in symbols_in(data)
        if symbol.binding == 1 and symbol.section
    }
    internal = ("experimental", "libunwind", "unw_local", "__start_std_streams")
    unlisted = {name for file, name in exported if file not in cxx.files_of(name)}
    assert {name for name in unlisted if not any(word in name for word in internal)} == set()


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3", "-Os"])
@pytest.mark.parametrize("name", ["language", "library"])
def test_it_prints_what_it_prints_natively(tmp_path, name, level):
    source = PROGRAMS / "cxx" / f"{name}.cpp"
    subprocess.run(["c++", "-std=c++20", "-pthread", source, "-o", tmp_path / "native"], check=True)
    native = subprocess.run(
        ["./native"], cwd=tmp_path, capture_output=True, text=True, timeout=DEADLINE_S, check=True
    )
    recorded = round_trip(tmp_path, source, "--cflags", level)
    assert recorded["output"] == native.stdout
    assert answer("races", recorded["recording"])["races"] == []
    answer("explore", source, "--cflags", level, "--check", "all", "--schedules", 200)
