"""Builds the parts of libc++, libc++abi and libunwind that a program needs.

Their names keep no prefix. They are like members of an archive, so a program's own `operator new`
or `malloc` takes the place of theirs, as on Linux.
"""

import functools
import itertools
import re
import tomllib
from collections.abc import Set
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ringprint.base.guest import Order
from ringprint.base.progress import Progress, silent
from ringprint.base.resources import IMAGES
from ringprint.build import libc, toolchain
from ringprint.build.cache import cached, key_of, stored, tree_key
from ringprint.build.objects import Linkage, emit_ir_of_text, emit_object, fixed_flags, read_symbols
from ringprint.build.runtimes import Runtime

SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".ii")

_CONFIGURATION = (
    "-D_GNU_SOURCE",
    "-D_LIBCPP_ABI_NAMESPACE=__1",
    "-D_LIBCPP_ABI_VERSION=1",
    "-D_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS",
    "-D_LIBCPP_ENABLE_EXPERIMENTAL",  # which in this version has std::jthread
    "-D_LIBCPP_HARDENING_MODE_DEFAULT=_LIBCPP_HARDENING_MODE_NONE",
    "-D_LIBCPP_HAS_MUSL_LIBC",
    "-D_LIBCPP_HAS_NO_TIME_ZONE_DATABASE",
    "-D_LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS",
    "-D_LIBCPP_PSTL_BACKEND_SERIAL",
    "-D_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS",
)
_LIBRARY_FLAGS = {
    "libcxx": ("-DLIBCXX_BUILDING_LIBCXXABI", "-D_LIBCPP_REMOVE_TRANSITIVE_INCLUDES"),
    "libcxxabi": (
        *("-D_LIBCXXABI_BUILDING_LIBRARY", "-DHAS_THREAD_LOCAL"),
        "-Dabort_message=__abort_message",  # a name that a program may have too
    ),
    # It finds its tables by the linker script's symbols, and then has no state to lock.
    "libunwind": (
        *("-D_LIBUNWIND_IS_BAREMETAL", "-D_LIBUNWIND_IS_NATIVE_ONLY", "-D_LIBUNWIND_NO_HEAP"),
        *("-D_LIBUNWIND_HAS_NO_THREADS", "-D_LIBUNWIND_SUPPORT_DWARF_INDEX", "-fno-exceptions"),
    ),
}
_COMMON_FLAGS = ("-Os", "-DNDEBUG", "-D_LIBCPP_BUILDING_LIBRARY", "-fno-finite-loops", "-w")
# It reads constant tables and the thread's own stack, so hooks would only slow every throw down.
_WITHOUT_HOOKS = "libunwind/libunwind.cpp"
_OF_THE_SCRIPT = {f"__eh_frame{part}_{end}" for part in ("", "_hdr") for end in ("start", "end")}
_SCOPES = re.compile(
    r"_Z(?:T[VTISC]|T[hv](?:n?\d+_)+|GV)?Z?N?K?"
    r"(St3__1(?:4__fs10filesystem|6chrono)?|St|10__cxxabiv1)?"
)


@dataclass(frozen=True)
class Library:
    objects: list[bytes]
    defined: frozenset[str]  # by them or by the program
    needed: frozenset[str]  # by either, and defined by neither


def is_cxx(source: str) -> bool:
    return source.lower().endswith(SUFFIXES)


def flags(runtime: Runtime) -> list[str]:
    """What C++ is compiled with, before libc's headers. Ours replace libc++'s."""
    folders = [runtime.library / "include" / "c++"]
    folders += [_root(library) / "include" for library in _LIBRARY_FLAGS]
    return [*_CONFIGURATION, *(f"-isystem{folder}" for folder in folders)]


def files_of(symbol: str) -> list[str]:
    """Those that may define a symbol."""
    return _files_about(_subject_of(symbol)) if symbol.startswith("_") else []


def build_cxx(
    needed: Set[str],
    own: Set[str],
    order: Order | None,
    runtime: Runtime,
    progress: Progress = silent,
) -> Library:
    """The objects that define what a program lacks, and all that those lack in turn."""
    built: dict[str, tuple[bytes, Linkage]] = {}
    linked: dict[str, bytes] = {}
    defined, asked = set(own), set[str]()
    while runtime.has_cxx and (wanted := needed - defined - asked):
        asked |= wanted
        files = sorted({file for name in wanted for file in files_of(name)})
        built |= build_files([f for f in files if f not in built], order, runtime, progress)
        for file in files:
            data, symbols = built[file]
            if not symbols.defined.isdisjoint(wanted - defined):
                linked[file] = data
                defined |= symbols.defined
                needed = needed | symbols.needed
    objects = [linked[file] for file in sorted(linked)]
    return Library(objects, frozenset(defined), frozenset(needed - defined - _OF_THE_SCRIPT))


def build_files(
    files: list[str], order: Order | None, runtime: Runtime, progress: Progress = silent
) -> dict[str, tuple[bytes, Linkage]]:
    keys = {f: key_of("C++ object", runtime.key, _recipe_text(), f, str(order)) for f in files}
    started = itertools.count(1)
    missing = sum(stored(key) is None for key in keys.values())

    def build(file: str) -> tuple[bytes, Linkage]:
        def make() -> bytes:
            progress(f"building the C++ library, once: {file} ({next(started)} of {missing})")
            return _object(file, order, runtime)

        data = cached(keys[file], make)
        return data, read_symbols(data)

    longest_first = sorted(files, key=lambda file: -_source(file).stat().st_size)
    return dict(zip(longest_first, toolchain.in_parallel(build, longest_first), strict=True))


def _object(file: str, order: Order | None, runtime: Runtime) -> bytes:
    source, library = _source(file), file.partition("/")[0]
    given = [*_COMMON_FLAGS, *_LIBRARY_FLAGS[library], f"-iquote{source.parent}"]
    if is_cxx(file):
        given += ["-std=c++23", *flags(runtime), f"-I{_root('libcxx') / 'src'}"]
    given += [f"-isystem{_root('libunwind') / 'include'}", *libc.header_flags(runtime)]
    if file.endswith(".S"):  # which moves registers to and from the thread's own stack
        return toolchain.clang([*given, *toolchain.freestanding_flags(), "-c", str(source), "-o-"])
    text = libc.edited(source, _recipe()["edits"].get(file, {}))

    def make() -> bytes:
        return emit_ir_of_text(source.name, text, given, runtime).encode()

    # This is the slow stage, so its key has only what the compiler is given.
    words = (word.replace(str(runtime.guest), "") for word in (*given, *fixed_flags(runtime)))
    key = key_of("C++ module", toolchain.NAME, tree_key(runtime.library / "include"), text, *words)
    hooks = None if file == _WITHOUT_HOOKS else order
    return emit_object(cached(key, make).decode(), hooks, runtime, is_program=False)


def _root(library: str) -> Path:
    return toolchain.zig_directory() / "lib" / library


def _source(file: str) -> Path:
    library, _, name = file.partition("/")
    return _root(library) / "src" / name


@functools.cache
def _recipe_text() -> str:
    return (IMAGES / "libcxx.toml").read_text()


@functools.cache
def _recipe() -> dict[str, dict[str, Any]]:
    return tomllib.loads(_recipe_text())


def _subject_of(symbol: str) -> str:
    """The class or the function in the standard's namespace that a symbol belongs to."""
    if not (scopes := _SCOPES.match(symbol)):
        return symbol
    rest = symbol[scopes.end() :]
    if length := re.match(r"\d+", rest):
        return rest[length.end() :][: int(length[0])] if scopes[1] else ""
    is_built_in = symbol.startswith("_ZT") and re.fullmatch(r"(PK?)?(\w|D\w+)", rest)
    return "typeinfo" if is_built_in else f"operator:{rest[:2]}"


@functools.cache
def _files_about(subject: str) -> list[str]:
    listed = _recipe()["files"].items()
    return [file for file, words in listed if any(fnmatchcase(subject, w) for w in words.split())]
