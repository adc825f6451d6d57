"""Building programs: what links, what is refused, and that the result is reproducible."""

import io
import os
import random
import re
import shutil

import pytest
from elftools.elf.elffile import ELFFile
from ringprint.base.errors import BadInput
from ringprint.base.resources import ROOT
from ringprint.build.cache import cached, tree_key
from ringprint.build.libc import names_of
from ringprint.build.program import build_program
from ringprint.build.runtimes import open_runtime
from ringprint.build.sources import compiler_flags
from support.libc import documented_functions, unlinked


def build(folder, text, flags=(), order="memory", name="main.c"):
    (folder / name).write_text(text)
    return build_program(folder, [name], flags, order)


def symbols_of(program):
    table = ELFFile(io.BytesIO(program.elf)).get_section_by_name(".symtab")
    return {symbol.name: symbol for symbol in table.iter_symbols()}


def test_every_documented_function_has_a_source_and_a_sample_links(tmp_path):
    """`make test-libc` links them all."""
    names = documented_functions()
    assert len(names) > 300
    with open_runtime() as runtime:
        known = names_of(runtime)
        assert [name for name in names if name not in known] == []
    sample = random.Random(0).sample(names, 25)
    assert unlinked(tmp_path, [*sample, "no_such_function"]) == ["no_such_function"]


def test_a_missing_variable_is_named_with_its_line(tmp_path):
    with pytest.raises(
        BadInput, match=r"defines: absent \(main.c:3\)\..*docs/reference/programs.md"
    ):
        build(tmp_path, "extern int absent; int main(void) {\n fork();\n return absent;\n}")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("main.c", "int main(void) {\n return x; }", "main.c:2:9: error: use of undeclared"),
        ("main.c", "int a; int a(void);", "redefinition of 'a'"),
        ("main.c", "int helper;", "no main function"),
        ("main.c", "char big[3l << 30]; int main(void) {}", "must fit in 2 GiB"),
        ("main.rs", "fn main() {}", "language yourself"),
        ("@main.c", "int main() {}", "Rename it"),
    ],
)
def test_bad_programs_are_explained(tmp_path, name, text, message):
    with pytest.raises(BadInput, match=message):
        build(tmp_path, text, name=name)


@pytest.mark.parametrize(
    ("name", "why"), [("absent.c", "No such"), ("pipe.c", "regular file"), ("huge.c", "limit")]
)
def test_a_source_that_cannot_be_read_is_named(tmp_path, name, why):
    os.mkfifo(tmp_path / "pipe.c")
    with (tmp_path / "huge.c").open("wb") as file:
        file.truncate(5 << 30)
    with pytest.raises(BadInput, match=f"{name}.*{why}"):
        build_program(tmp_path, [name], [], None)


def test_a_capital_suffix_is_c_too(tmp_path):
    assert "class" in symbols_of(build(tmp_path, "int class; main() {}", name="MAIN.C"))


@pytest.mark.parametrize(
    "flag",
    [
        *("-mavx2", "-march=haswell", "-msse4.2", "-m32", "-mno-sse", "-fsanitize=thread"),
        *("-shared", "-Wp,-I.", "-fopenmp", "-Wl,--wrap=free", "-o", "@file", "other.c", "-D"),
    ],
)
def test_flags_that_cannot_work_are_refused(flag):
    with pytest.raises(BadInput, match=re.escape(flag)):
        compiler_flags(["-O2", flag])


def test_link_flags_are_dropped():
    flags = ["-pthread", "-O2", "-lm", "-l", "rt", "-D", "N=2", "-g0", "-mcx16", "-std=c11"]
    assert compiler_flags(flags) == ["-O2", "-DN=2", "-mcx16", "-std=c11"]


def test_flags_that_change_nothing_are_dropped():
    flags = "-fPIC -MD -MF x.d -pipe -fstack-protector-strong -Wl,-z,relro -flto=thin -march=native"
    assert compiler_flags([*flags.split(), "-Wp,-DN=2"]) == ["-Wp,-DN=2"]


def test_sources_are_kept_and_the_image_depends_on_neither_folder_nor_cache(tmp_path, monkeypatch):
    files = {
        "-main.c": '#include <assert.h>\n#include "a $#.h"\nint main(void) { assert(two()); }',
        "sub/two.c": '#include "../sub/near.h"\n#include <stdlib.h>\nint two(void) { return N; }',
        "sub/near.h": "#define N 2",
        "include/a $#.h": "int two(void);",
    }
    first, second = tmp_path / "first", tmp_path / "second one"
    for name, text in files.items():
        (first / name).parent.mkdir(parents=True, exist_ok=True)
        (first / name).write_text(text)
    shutil.copytree(first, second)
    arguments = (["-main.c", "sub/two.c"], ["-Iinclude"], "memory")

    program = build_program(first, *arguments)
    assert program.sources == {name: text.encode() for name, text in files.items()}
    assert str(ROOT).encode() not in program.elf
    monkeypatch.setenv("RINGPRINT_CACHE", str(tmp_path / "empty"))
    assert build_program(second, *arguments) == program

    (second / "sub/near.h").write_text("#define N 3")
    assert build_program(second, *arguments).elf != program.elf


@pytest.mark.parametrize(
    ("source", "header"), [("utf-16", "utf-16"), ("utf-16-be", "utf-8"), ("utf-8", "utf-32")]
)
def test_wide_encodings_build_what_utf_8_builds(tmp_path, source, header):
    folder = tmp_path / "d\u00e9j\u00e0; vu"
    (folder / "inc").mkdir(parents=True)

    def built(source, header):
        (folder / "inc" / "word.h").write_text('#define WORD "caf\u00e9"\n', encoding=header)
        text = '#include "word.h"\nint main(void) { puts(WORD "\u00df"); }\n'
        (folder / "main.c").write_text(text, encoding=source)
        return build_program(folder, ["main.c"], ["-Iinc"], "memory")

    assert built(source, header) == built("utf-8", "utf-8")


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ('#include "inc/outer.h"', []),
        ("#  include <outer.h>", ["-isystem", "inc"]),
        ('#define NAME "inc/outer.h"\n#include NAME', []),
        ("#define QUOTED(name) #name\n#include QUOTED(inc/outer.h)", []),
        ("#include NAME", ["-DNAME=<outer.h>", "-Iinc"]),
        ("", ["-include", "inc/outer.h"]),
    ],
)
def test_a_wide_header_is_read_however_it_is_reached(tmp_path, text, flags):
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc" / "outer.h").write_text('#include "../in ner.h"\r\n', encoding="utf-16")
    (tmp_path / "in ner.h").write_text('char word[] = "caf\u00e9";', encoding="utf-32")
    assert "caf\u00e9".encode() in build(tmp_path, text + "\nint main(void) {}", flags).elf


def test_bytes_that_are_no_wide_text_stay_as_they_are(tmp_path):
    data, text = b"\0q\0r\0s", b'char word[] = "caf\xe9";\n#define DATA "data.bin"\n'
    (tmp_path / "data.bin").write_bytes(data)
    (tmp_path / "main.c").write_bytes(text + b"char all[] = {\n#embed DATA\n}; int main(void) {}")
    program = build_program(tmp_path, ["main.c"], [], None)
    assert b"caf\xe9\0" in program.elf
    assert data in program.elf
    assert program.sources["main.c"].startswith(text)


def test_the_text_bounds_hold_the_programs_code_and_no_other(tmp_path):
    text = '__attribute__((section("unusual"))) void odd() { puts(""); } main() { odd(); }'
    symbols = symbols_of(build(tmp_path, text))
    start, end = (symbols[f"__rp_text_{edge}"]["st_value"] for edge in ("start", "end"))
    functions = (s for s in symbols.values() if s["st_info"]["type"] == "STT_FUNC")
    assert {s.name for s in functions if start <= s["st_value"] < end} == {"odd", "main"}


def test_a_folder_may_be_named_like_a_file_of_options(tmp_path):
    for folder in ("@src", "src"):
        (tmp_path / folder).mkdir()
    (tmp_path / "src" / "main.c").write_text("--no-such-option")
    assert "@src/main.c" in build(tmp_path, "int main(void) {}", name="@src/main.c").sources


def test_a_user_without_a_home_does_without_a_cache(tmp_path, monkeypatch):
    def no_entry(uid):
        raise KeyError(uid)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pwd.getpwuid", no_entry)
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    for name in ("HOME", "RINGPRINT_CACHE"):
        monkeypatch.delenv(name, raising=False)
    assert cached("ab" * 32, lambda: b"made") == b"made"
    assert list(tmp_path.iterdir()) == []


def test_bytecode_that_is_being_written_is_no_part_of_a_key(tmp_path):
    (tmp_path / "busy" / "__pycache__").mkdir(parents=True)
    (tmp_path / "busy" / "__pycache__" / "ir.cpython-311.pyc.140321").write_bytes(b"half")
    (tmp_path / "idle").mkdir()
    assert tree_key(tmp_path / "busy") == tree_key(tmp_path / "idle")
