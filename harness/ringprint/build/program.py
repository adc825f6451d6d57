"""Builds a user's C or C++ program into the ELF file that the kernel runs."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.guest import Order
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import scratch_folder
from ringprint.build import cxx, ir, libc, toolchain
from ringprint.build.cache import cached, key_of
from ringprint.build.objects import emit_ir, emit_object, fixed_flags, read_symbols
from ringprint.build.runtimes import CURRENT, Runtime, open_runtime
from ringprint.build.sources import (
    as_argument,
    compiler_flags,
    overlay_flags,
    prerequisites,
    read_source,
)
from ringprint.build.toolchain import CompileError

DEFAULT_FLAGS = (
    "-O0",
    "-g",
    "-D_REENTRANT",
    # A null pointer faults and an endless loop stays one, with optimisation too.
    "-fno-delete-null-pointer-checks",
    "-fno-finite-loops",
    "-fcommon",  # old C
)
# What clang refuses, and old C does.
OLD_C = (
    "implicit-function-declaration",
    "implicit-int",
    "int-conversion",
    "incompatible-function-pointer-types",
    "return-mismatch",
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
_FROM_GLIBC = re.compile(rb"typedef [\w ]+ __off_t;")
_EXTERNAL = re.compile(r'^@"?(?:\\01)?([^ "]+)"? = external ', re.MULTILINE)
MISSING = range(0x80000, 0x100000)  # from RP_MISSING_BASE of guest/kernel/uapi.h
_OF_THE_LINKER = re.compile(r'_GLOBAL_OFFSET_TABLE_|__tls_get_addr|__(start|stop)_.*|.*".*')
_UNDEFINED = re.compile(r"undefined (?:\w+ )?symbol: (.+)(?:\n>>> referenced by (.+?:\d+))?")


@dataclass(frozen=True)
class BuiltProgram:
    elf: bytes
    # The user's sources and headers, each under its normalised directory and name in the DWARF.
    sources: dict[str, bytes]


class _Compiled(NamedTuple):
    data: bytes  # an object file
    files: dict[str, bytes]  # the user's, that went into it
    variables: list[str]  # that it uses and does not define


def build_program(
    folder: Path,
    sources: Sequence[str],
    flags: Sequence[str],
    order: Order | None,
    runtime: int = CURRENT,
    progress: Progress = silent,
) -> BuiltProgram:
    """Compiles `sources`, which are relative to `folder`, with the hooks of `order` or none."""
    given = compiler_flags(flags)
    with open_runtime(runtime) as opened:
        compiled = toolchain.in_parallel(
            lambda name: _compile(folder, name, given, order, opened), sources
        )
        variables = {name for each in compiled for name in each.variables}
        elf = link_program([each.data for each in compiled], variables, order, opened, (), progress)
    return BuiltProgram(elf, {name: text for c in compiled for name, text in c.files.items()})


def object_of(module: str, order: Order | None, runtime: Runtime) -> bytes:
    """The object file, with its hooks, for the IR of one of a program's sources."""

    def make() -> bytes:
        whole = _with_int_main(module)
        libc_names = libc.names_of(runtime)
        return emit_object(whole, order, runtime, is_program=True, libc_names=libc_names)

    return cached(key_of("program object", runtime.key, str(order), module), make)


def variables_of(module: str) -> list[str]:
    """Those that it uses and does not define."""
    return _EXTERNAL.findall(module)


def link_program(
    objects: list[bytes],
    variables: set[str],
    order: Order | None,
    runtime: Runtime,
    flags: Sequence[str] = (),
    progress: Progress = silent,
) -> bytes:
    """`variables` are those of every object's module, and `flags` go to the linker."""
    key = key_of("program", runtime.key, runtime.linker_script, str(order), *flags, *objects)
    return cached(key, lambda: _link(objects, variables, order, runtime, flags, progress))


def _compile(
    folder: Path, source: str, given: list[str], order: Order | None, runtime: Runtime
) -> _Compiled:
    text = read_source(folder, source)
    is_cxx = cxx.is_cxx(source) and runtime.has_cxx
    if not is_cxx and not source.lower().endswith((".c", ".i")):
        raise BadInput(
            f"{source!r} is not a source that run-time {runtime.number} builds. Its name must end "
            f"in .c{', .cpp, .cc, .cxx' * runtime.has_cxx} or .i. Compile a program in another "
            "language yourself, and give ringprint the executable."
        )
    if posixpath.basename(source).startswith("@"):
        raise BadInput(f"The compiler cannot read {source!r}, whose name starts with @. Rename it.")
    # One list of flags serves a program in both languages.
    given = [f for f in given if not f.startswith("-std=") or ("++" in f) == is_cxx]
    if is_cxx:
        flags = [*DEFAULT_FLAGS, "-std=gnu++20", *given, *cxx.flags(runtime), "-xc++"]
    else:
        flags = [*DEFAULT_FLAGS, *(f"-Wno-{warning}" for warning in OLD_C), *given, "-xc"]
    flags += libc.header_flags(runtime)
    if source.lower().endswith(".i") or (b"#include" not in text and _FROM_GLIBC.search(text)):
        flags += _preprocessed_flags(text, runtime)
    module, files = _module(folder, source, given, flags, runtime)
    return _Compiled(object_of(module, order, runtime), files, variables_of(module))


def _module(
    folder: Path, source: str, given: list[str], flags: list[str], runtime: Runtime
) -> tuple[str, dict[str, bytes]]:
    """And the user's files in it. Until what it reads changes, only the preprocessor runs."""
    with scratch_folder() as scratch:
        overlaid = flags + overlay_flags(folder, source, given, scratch)
        listing = [*fixed_flags(runtime), "-w", "-M", "-MT", "out", as_argument(source)]
        included = prerequisites(toolchain.clang(overlaid + listing, cwd=folder))
        ours = (f"{toolchain.zig_directory()}/", f"{runtime.library}/")
        names = (source, *(name for name in included if not name.startswith(ours)))

        def read_files() -> dict[str, bytes]:
            return {posixpath.normpath(name): read_source(folder, name) for name in names}

        def make() -> bytes:
            module = _emit_ir(folder, source, overlaid, runtime)
            if read_files() != files:
                raise NoAnswer(f"{source} or a header changed while it was compiled. Try again.")
            return module.encode(errors="surrogateescape")

        files = read_files()
        words = (word.replace(str(runtime.guest), "") for word in (*flags, *names))
        key = key_of("program module", runtime.key, *words, *map(key_of, files.values()))
        return cached(key, make).decode(errors="surrogateescape"), files


def _emit_ir(folder: Path, source: str, flags: list[str], runtime: Runtime) -> str:
    """Tries again for a global named like one of clang's builtins, as in `int index;`."""
    try:
        return emit_ir(as_argument(source), flags, folder, runtime)
    except CompileError as error:
        builtins = {f"-fno-builtin-{name}" for name in _REDEFINED.findall(str(error))}
        if builtins <= set(flags):
            raise
    return _emit_ir(folder, source, [*flags, *sorted(builtins - set(flags))], runtime)


def _preprocessed_flags(text: bytes, runtime: Runtime) -> list[str]:
    """Preprocesses the file once more, only to translate gcc's dialect."""
    defined = re.findall(rb"typedef [\w ]+ (_Float\w+);", text)
    types = [f"-D{name}={to}" for name, to in _GCC_TYPES.items() if name.encode() not in defined]
    return ["-undef", "-include", str(runtime.library / "preprocessed.h"), *types]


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


def _link(
    objects: list[bytes],
    variables: set[str],
    order: Order | None,
    runtime: Runtime,
    flags: Sequence[str],
    progress: Progress,
) -> bytes:
    symbols = [read_symbols(data) for data in objects]
    defined = {name for each in symbols for name in each.defined}
    if "main" not in defined:
        raise CompileError("The program has no main function. Add the source that defines it.")
    needed = {name for each in symbols for name in each.needed}
    standard = cxx.build_cxx(needed, defined, order, runtime, progress)
    optional = {name for each in symbols for name in each.optional} - standard.defined
    library = libc.build_libc(standard.needed | optional, order, runtime)
    files = [(f"program-{n}.o", data) for n, data in enumerate(objects)]
    files += [(f"libc-{n}.o", data) for n, data in enumerate(standard.objects + library.objects)]
    script = runtime.linker_script + library.script
    if runtime.has_whole_musl:
        script += libc.replacing_allocator(defined)
        # A function that nothing defines gets an address at which calling it ends the run.
        lacking = standard.needed - library.provided - variables
        unmet = {name for name in lacking if not _OF_THE_LINKER.fullmatch(name)}
        stubs = enumerate(sorted(unmet | library.lacking), MISSING.start)
        script += "".join(f'"{name}" = {address};\n' for address, name in stubs)
    try:
        indexed = ["--eh-frame-hdr"] * runtime.has_cxx
        return toolchain.link(files, script, [*_LINK_FLAGS, *indexed, *flags])
    except CompileError as error:
        missing = _UNDEFINED.findall(str(error))
        if not missing:
            raise
        listed = ", ".join(f"{name} ({place})" if place else name for name, place in missing)
        raise CompileError(
            f"Neither the program nor ringprint's C library defines: {listed}. "
            "docs/reference/programs.md lists what is supported; "
            "anything else must be in the program's sources."
        ) from None
