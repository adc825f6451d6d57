"""Builds a user's C program into the ELF file that the kernel runs."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.base.resources import GUEST, IMAGES
from ringprint.base.scratch import scratch_folder
from ringprint.build import ir, libc, toolchain
from ringprint.build.cache import cached, key_of
from ringprint.build.compile import emit_ir, emit_object
from ringprint.build.flags import compiler_flags
from ringprint.build.objects import read_symbols
from ringprint.build.sources import as_argument, is_wide, overlay_flags, prerequisites, read_source
from ringprint.build.toolchain import CompileError
from ringprint.recording.context import Order

_DEFAULT_FLAGS = (
    "-O0",
    "-g",
    "-D_REENTRANT",
    # A null pointer faults and an endless loop stays one, with optimisation too.
    "-fno-delete-null-pointer-checks",
    "-fno-finite-loops",
    # Old C.
    "-fcommon",
    "-Wno-implicit-function-declaration",
    "-Wno-implicit-int",
    "-Wno-int-conversion",
    "-Wno-incompatible-function-pointer-types",
    "-Wno-return-mismatch",
)
_LINK_FLAGS = ("--gc-sections", "--error-limit=0", "-znorelro", "-zmax-page-size=4096")
# Built into gcc. For other compilers, glibc's headers define them.
_GCC_TYPES = {
    "_Float32": "float",
    "_Float32x": "double",
    "_Float64": "double",
    "_Float64x": "long double",
    "_Float128": "__float128",
}
_VOID_MAIN = re.compile(r"^(define [\w ]*)void @main\(", re.MULTILINE)
_REDEFINED = re.compile(r"error: redefinition of '(\w+)' as different kind of symbol")
_WIDE = re.compile(r"UTF-\d\d \(\w+\) byte order mark detected in '(.+)', but encoding")
_FROM_GLIBC = re.compile(rb"typedef [\w ]+ __off_t;")
_UNDEFINED = re.compile(r"undefined (?:\w+ )?symbol: (.+)(?:\n>>> referenced by (.+?:\d+))?")


@dataclass(frozen=True)
class BuiltProgram:
    elf: bytes
    # The user's sources and headers, each under its normalised directory and name in the DWARF.
    sources: dict[str, bytes]


def build_program(
    folder: Path, sources: Sequence[str], flags: Sequence[str], order: Order | None
) -> BuiltProgram:
    """Compiles `sources`, which are relative to `folder`, with the hooks of `order` or none."""
    all_flags = [*_DEFAULT_FLAGS, *compiler_flags(flags), *libc.header_flags()]
    compiled = toolchain.in_parallel(lambda name: _compile(folder, name, all_flags, order), sources)
    objects = [data for data, _ in compiled]
    script = (IMAGES / "program.ld").read_text()
    key = key_of("program", libc.build_key(), script, str(order), *objects)
    elf = cached(key, lambda: _link(objects, script, order))
    return BuiltProgram(elf, {name: text for _, files in compiled for name, text in files.items()})


def _compile(
    folder: Path, source: str, flags: list[str], order: Order | None
) -> tuple[bytes, dict[str, bytes]]:
    """An object file, and the user's files that went into it."""
    text = read_source(folder, source)
    if not source.lower().endswith((".c", ".i")):
        raise BadInput(f"{source!r} is not a C source. Its name must end in .c or .i.")
    if posixpath.basename(source).startswith("@"):
        raise BadInput(f"The compiler cannot read {source!r}, whose name starts with @. Rename it.")
    if source.lower().endswith(".i") or (b"#include" not in text and _FROM_GLIBC.search(text)):
        flags = [*flags, *_preprocessed_flags(text)]
    module, headers = _emit_ir(folder, source, flags, [source] if is_wide(folder, source) else [])
    key = key_of("program object", libc.build_key(), str(order), module)
    data = cached(key, lambda: emit_object(_with_int_main(module), order, is_program=True))
    names = (source, *headers)
    return data, {posixpath.normpath(name): read_source(folder, name) for name in names}


def _emit_ir(folder: Path, source: str, flags: list[str], wide: list[str]) -> tuple[str, list[str]]:
    """The IR and the user's headers. Tries again for what clang refuses and other compilers take.

    That is a header in UTF-16, and a global named like one of its builtins, as in `int index;`.
    """
    with scratch_folder() as scratch:
        rule = scratch / "rule"
        own = [*overlay_flags(folder, wide, scratch), "-MD", "-MT", "out", "-MF", str(rule)]
        try:
            module = emit_ir(as_argument(source), [*flags, *own, "-xc"], folder)
            return module, _own_headers(rule.read_bytes())
        except CompileError as error:
            builtins = {f"-fno-builtin-{name}" for name in _REDEFINED.findall(str(error))}
            more_flags = sorted(builtins - set(flags))
            more_wide = sorted(set(_WIDE.findall(str(error))) - set(wide))
            if not (more_flags or more_wide):
                raise
    return _emit_ir(folder, source, [*flags, *more_flags], [*wide, *more_wide])


def _preprocessed_flags(text: bytes) -> list[str]:
    """Preprocesses the file once more, only to translate gcc's dialect."""
    defined = re.findall(rb"typedef [\w ]+ (_Float\w+);", text)
    types = [f"-D{name}={to}" for name, to in _GCC_TYPES.items() if name.encode() not in defined]
    return ["-undef", "-include", str(GUEST / "libc" / "preprocessed.h"), *types]


def _own_headers(rule: bytes) -> list[str]:
    """The prerequisites of a make rule, without the toolchain's and libc's."""
    ours = (f"{toolchain.zig_directory()}/", f"{GUEST}/libc/")
    return [name for name in prerequisites(rule) if not name.startswith(ours)]


def _with_int_main(module: str) -> str:
    """Makes `void main` return 0, and not whatever a register holds."""
    if not _VOID_MAIN.search(module):
        return module
    parts = [str(part) for part in ir.parse(module)]
    return "\n".join(
        _VOID_MAIN.sub(r"\1i32 @main(", part).replace("\n  ret void", "\n  ret i32 0")
        if _VOID_MAIN.match(part)
        else part
        for part in parts
    )


def _link(objects: list[bytes], script: str, order: Order | None) -> bytes:
    symbols = [read_symbols(data) for data in objects]
    defined = {name for each in symbols for name in each.defined}
    if "main" not in defined:
        raise CompileError("The program has no main function. Add the source that defines it.")
    used = {name for each in symbols for name in each.needed | each.optional}
    library = libc.build_libc(used - defined, order)
    files = [(f"program-{n}.o", data) for n, data in enumerate(objects)]
    files += [(f"libc-{n}.o", data) for n, data in enumerate(library.objects)]
    try:
        return toolchain.link(files, script + library.script, _LINK_FLAGS)
    except CompileError as error:
        missing = _UNDEFINED.findall(str(error))
        if not missing:
            raise
        listed = ", ".join(f"{name} ({place})" if place else name for name, place in missing)
        raise CompileError(
            f"Neither the program nor ringprint's C library defines: {listed}. "
            "docs/libc.md lists what is supported; anything else must be in the program's sources."
        ) from None
