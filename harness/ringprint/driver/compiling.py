"""Compiles one source as a compiler would, with clang's own warnings and files of dependencies."""

import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.base.guest import Order
from ringprint.build import cxx, ir, libc, toolchain
from ringprint.build.objects import fixed_flags
from ringprint.build.program import DEFAULT_FLAGS, OLD_C, object_of
from ringprint.build.runtimes import Runtime
from ringprint.build.sources import read_source
from ringprint.driver.arguments import Source
from ringprint.driver.units import Unit

ORDER: Order = "memory"  # whose hooks are placed at once, since it is the default
_FILE = re.compile(r'^(!\d+ = !DIFile\(filename: ")([^"]*)(", directory: "\.?")', re.MULTILINE)
_FILE_OF_ASSEMBLY = re.compile(r'^\t\.file\t(\d+) (?:"([^"]*)" )?"([^"]*)".*', re.MULTILINE)
_OURS = ("ziglang/", "ringprint/runtime/", "<")  # as the build names them
_TRIPLE = "x86_64-unknown-linux-musl"
_OF_THE_ENVIRONMENT = ("TERM", "NO_COLOR", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_MADE_UP_LINES = '"llvm-mc (based on LLVM'
# The assembler's own unit of DWARF cannot be assembled again. This one only leads to the lines.
_LINES_OF_ASSEMBLY = """
.section .debug_abbrev,"",@progbits
.Lrp_abbreviations: .byte 1, 0x11, 0, 0x10, 0x17, 0x03, 0x08, 0, 0, 0
.section .debug_info,"",@progbits
.long .Lrp_unit_end - .Lrp_unit
.Lrp_unit: .short 4; .long .Lrp_abbreviations; .byte 8, 1; .long .Lrp_lines; .asciz "{name}"
.Lrp_unit_end:
.section .debug_line,"",@progbits
.Lrp_lines:
.text
"""


class Refused(BadInput):
    """clang has refused a source, and has said why itself."""


def run_clang(source: Source, flags: Sequence[str], runtime: Runtime) -> bytes:
    """Returns what it wrote to standard output."""
    headers = libc.header_flags(runtime)
    if source.language.startswith("c++"):
        own = ["-std=gnu++20"]
        headers = headers if "-nostdinc++" in flags else [*cxx.flags(runtime), *headers]
    else:  # as with gcc, old C only draws warnings
        own = [] if "-Werror" in flags else [f"-Wno-error={warning}" for warning in OLD_C]
    before = _unremarked(*DEFAULT_FLAGS, *own)
    after = _unremarked(*([] if "-nostdinc" in flags else headers), *fixed_flags(runtime))
    return _clang([*before, *flags, *after, "-x", source.language, source.name])


def compile_source(source: Source, flags: Sequence[str], runtime: Runtime) -> tuple[Unit, bytes]:
    """Its unit, and its machine code."""
    if source.language.startswith("assembler"):
        module, names = _module_of_assembly(source, flags, runtime)
    else:
        made = run_clang(source, [*flags, "-S", "-emit-llvm", "-o", "-"], runtime)
        module, names = _with_whole_paths(made.decode(errors="surrogateescape"))
    files = {}
    for name in names:
        with suppress(BadInput):  # #line may name any file
            files[name] = read_source(Path(), name)
    code = object_of(module, ORDER, runtime)
    return Unit.of(source.name, runtime.number, module, code, files), code


def _with_whole_paths(module: str) -> tuple[str, list[str]]:
    """A build compiles in many folders, so a name such as util.c would not say which file it is."""
    names: dict[str, None] = {}

    def whole(found: re.Match[str]) -> str:
        if found[2].startswith(_OURS):
            return found[0]
        names[name := os.path.abspath(ir.unquote(found[2]))] = None  # noqa: PTH100 - it drops ..
        return found[1] + ir.quote(name) + found[3]

    return _FILE.sub(whole, module), list(names)


def _module_of_assembly(
    source: Source, flags: Sequence[str], runtime: Runtime
) -> tuple[str, list[str]]:
    """The assembler spells out macros, includes and Intel's syntax, so that all gets its hooks."""
    searched = [flag.removeprefix("-Wa,") for flag in flags if flag.startswith(("-I", "-Wa,-I"))]
    arguments = ["-cc1as", "-triple", _TRIPLE, "-filetype", "asm", *searched, "-o", "-"]
    arguments += ["-debug-info-kind=limited", "-dwarf-version=4", "-fdebug-compilation-dir=."]
    if source.language == "assembler":
        plain = _clang([*arguments, source.name])
    else:
        expanded = run_clang(source, [*flags, "-E", "-o", "-"], runtime)
        plain = _clang([*arguments, "-main-file-name", Path(source.name).name, "-"], expanded)
    names = []

    def whole(found: re.Match[str]) -> str:
        names.append(os.path.abspath(Path(found[2] or "", found[3])))  # noqa: PTH100
        return f'\t.file\t{found[1]} "{names[-1]}"'

    text = plain.decode(errors="surrogateescape")
    if _MADE_UP_LINES in text:  # and not the source's own, as a compiler writes them
        text = _FILE_OF_ASSEMBLY.sub(whole, text.partition("\t.section\t.debug_")[0])
        text += _LINES_OF_ASSEMBLY.format(name=names[0] if names else "")
    lines = [f'source_filename = "{ir.quote(source.name)}"', f'target triple = "{_TRIPLE}"']
    lines += [f'module asm "{ir.quote(line)}"' for line in text.split("\n")]
    return "\n".join(lines) + "\n", names


def _unremarked(*flags: str) -> list[str]:
    return ["--start-no-unused-arguments", *flags, "--end-no-unused-arguments"]


def _clang(arguments: Sequence[str], stdin: bytes | None = None) -> bytes:
    """It has this process's standard input and error, and its folder."""
    passed = {name: os.environ[name] for name in _OF_THE_ENVIRONMENT if name in os.environ}
    done = subprocess.run(
        [toolchain.zig_directory() / "zig", "clang", *arguments],
        input=stdin,
        stdout=subprocess.PIPE,
        env={"SOURCE_DATE_EPOCH": "0", **passed},
        check=False,
    )
    if done.returncode < 0:
        raise toolchain.unfinished("clang", done.returncode)
    if done.returncode:
        raise Refused
    return done.stdout
