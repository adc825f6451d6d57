"""Builds the parts of libc that a program needs, from a run-time's own files and from musl.

Inside libc every symbol has a prefix, so a program's own `read` or `malloc` cannot capture libc's
references. The linker script gives the plain names only to those that the program leaves undefined.
Only a whole allocator takes the place of libc's, as on Linux, since blocks pass between the two.
"""

import functools
import re
import tomllib
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ringprint.base.guest import Order
from ringprint.build import musl, toolchain
from ringprint.build.cache import cached, key_of
from ringprint.build.objects import emit_ir, emit_ir_of_text, emit_object, read_symbols
from ringprint.build.runtimes import Runtime
from ringprint.elf.sections import renamed

PREFIX = "libc."
_ALLOCATOR = ("malloc", "free", "calloc", "realloc", "aligned_alloc")
_DEFINITION = re.compile(
    r'^(?:define (?!internal|private)[^@]*@"?(?:\\01)?(\w+)|@(\w+) = (?!internal|private|extern))',
    re.MULTILINE,
)
# The lines on which our files name what they define: those at the margin, and inside macros.
_HEADS = re.compile(r"^(?!//)\S.*|^.*\\$|^.*__asm__\(\"\w+\"\).*", re.MULTILINE)
# Freestanding, or the compiler would turn the loop in memset into a call to memset.
_FLAGS = ("-O2", "-ffreestanding", "-fno-strict-aliasing", "-fno-unroll-loops", "-fno-vectorize")
_OWN_FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror")
_MUSL_FLAGS = ("-std=c99", "-D_XOPEN_SOURCE=700", "-w")


@dataclass(frozen=True)
class Library:
    objects: list[bytes]
    script: str  # linker script statements that define the names that the program uses
    provided: frozenset[str]  # those names
    lacking: frozenset[str]  # what the objects call, and none defines


@dataclass(frozen=True, order=True)
class _Unit:
    is_musl: bool
    name: str


def header_flags(runtime: Runtime, musl_internals: Iterable[Path] = ()) -> list[str]:
    """Where to find the standard headers. Ours extend musl's, so they come first."""
    headers = toolchain.zig_directory() / "lib" / "libc" / "include"
    folders = [runtime.library / "include", *musl_internals]
    folders += [headers / "x86_64-linux-musl", headers / "generic-musl"]
    if runtime.has_whole_musl:
        folders += [headers / "x86-linux-any", headers / "any-linux-any"]
    searched = [f"-isystem{folder}" for folder in folders]
    return [*searched, f"-ffile-prefix-map={runtime.guest}=ringprint"]


def names_of(runtime: Runtime) -> Container[str]:
    """All that a program can take from libc."""
    return _Units(runtime)


def build_libc(names: Iterable[str], order: Order | None, runtime: Runtime) -> Library:
    """The objects that define `names` and all that those need. Unknown names are left out."""
    units_of = _Units(runtime)
    targets = {name: units_of.aliases.get(name, name) for name in sorted(names)}
    objects: dict[_Unit, bytes] = {}
    defined: set[str] = set()
    wanted = {"_start", *targets.values()}
    needed: set[str] = set()
    while units := sorted(units_of.providers(wanted) - objects.keys()):
        built = toolchain.in_parallel(lambda unit: units_of.object(unit, order), units)
        objects.update(zip(units, built, strict=True))
        symbols = [read_symbols(data) for data in built]
        defined.update(name for each in symbols for name in each.defined)
        needed.update(name for each in symbols for name in each.needed)
        wanted = {name.removeprefix(PREFIX) for each in symbols for name in each.needed}
    targets = {name: _inner_name(target) for name, target in targets.items()}
    targets = {name: target for name, target in targets.items() if target in defined}
    script = "".join(f'"{name}" = "{to}";\n' for name, to in targets.items() if name != to)
    lacking = frozenset(name for name in needed - defined if name.startswith(PREFIX))
    return Library([objects[unit] for unit in sorted(objects)], script, frozenset(targets), lacking)


def replacing_allocator(defined: set[str]) -> str:
    """Linker script statements, for a program that defines these names."""
    names = [name for name in _ALLOCATOR if name in defined and {"malloc", "free"} <= defined]
    return "".join(f'"{PREFIX}{name}" = "{name}";\n' for name in names)


def edited(source: Path, edits: Mapping[str, str]) -> str:
    text = source.read_text()
    for old, new in edits.items():
        assert text.count(old) == 1, f"{source.name}: cannot place the edit of {old!r}"
        text = text.replace(old, new)
    return text


class _Units:
    """The files of one run-time's libc, each compiled when it is first needed."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._musl = musl.root()
        self.recipe = tomllib.loads(runtime.recipe)
        self.aliases = _inverted(self.recipe["aliases"])
        own = sorted(runtime.library.glob("*.c"))
        self._unread = {_Unit(False, file.stem): _head_words(file) for file in own}
        self._own: dict[str, _Unit] = {}

    def __contains__(self, name: object) -> bool:
        return name in self.aliases or bool(self.providers({str(name)}))

    def providers(self, names: set[str]) -> set[_Unit]:
        """The files that define these names. Ours win over musl's."""
        self._read_own(names)
        files = {file for name in names - self._own.keys() for file in self._in_musl.get(name, ())}
        self._read_own({name for file in files for name in self._musl_files[file]})
        found = set()
        for name in names:
            usable = (
                _Unit(True, file)
                for file in self._in_musl.get(name, ())
                if file in self.recipe["edits"]
                or self._own.keys().isdisjoint(self._musl_files[file])
            )
            found.add(self._own.get(name) or next(usable, None))
        return {unit for unit in found if unit}

    def _read_own(self, names: set[str]) -> None:
        """Compiles those of our files that may define one of the names, to see what they do."""
        units = [unit for unit, words in self._unread.items() if "##" in words or words & names]
        for unit, module in zip(units, toolchain.in_parallel(self._module, units), strict=True):
            self._own |= {"".join(groups): unit for groups in _DEFINITION.findall(module)}
            del self._unread[unit]

    @functools.cached_property
    def _musl_files(self) -> dict[str, list[str]]:
        """What each defines. The first run-time lists the files, each named after its function."""
        if self._runtime.has_whole_musl:
            files = musl.definitions(self.recipe["folders"])
        else:
            files = {}
            for folder, listed in self.recipe["musl"].items():
                every = (file.stem for file in (self._musl / "src" / folder).glob("*.c"))
                stems = every if listed == "*" else listed.split()
                files |= {f"{folder}/{name}": [name] for name in stems}
        for file, names in self.recipe["defines"].items():
            files[file] = files.get(file, []) + names.split()
        return files

    @functools.cached_property
    def _in_musl(self) -> dict[str, list[str]]:
        """The files that define each name, the likeliest first."""
        found = defaultdict(list)
        pairs = [(name, file) for file, names in self._musl_files.items() for name in names]
        for name, file in sorted(pairs, key=lambda pair: not pair[1].endswith(f"/{pair[0]}")):
            found[name].append(file)
        listed = {name: [file] for name, file in _inverted(self.recipe["defines"]).items()}
        return found | listed

    def object(self, unit: _Unit, order: Order | None) -> bytes:
        def make() -> bytes:
            data = emit_object(self._module(unit), order, self._runtime, is_program=False)
            # Only now, since code generation adds calls of its own, to memcpy for one.
            return renamed(data, _inner_name)

        return cached(key_of("libc object", self._runtime.key, repr(unit), str(order)), make)

    def _module(self, unit: _Unit) -> str:
        make = self._compile_musl if unit.is_musl else self._compile_own
        key = key_of("libc module", self._runtime.key, repr(unit))
        return cached(key, lambda: make(unit.name).encode()).decode()

    def _flags(self) -> list[str]:
        folders = ["arch/x86_64", "arch/generic", "src/include", "src/internal"]
        internals, library = [self._musl / folder for folder in folders], self._runtime.library
        if self._runtime.has_whole_musl:
            return [*_FLAGS, *header_flags(self._runtime, [library / "port", *internals])]
        headers = header_flags(self._runtime, internals)
        return [*_FLAGS, *headers, "-include", str(library / "musl_port.h")]

    def _compile_own(self, name: str) -> str:
        return emit_ir(
            f"{name}.c", [*_OWN_FLAGS, *self._flags()], self._runtime.library, self._runtime
        )

    def _compile_musl(self, name: str) -> str:
        source = self._musl / "src" / f"{name}.c"
        text = edited(source, self.recipe["edits"].get(name, {}))
        flags = [*_MUSL_FLAGS, *self._flags(), f"-iquote{source.parent}"]
        if name.startswith("string/"):
            # For GNU C they read whole words, past a string's end into other threads' variables.
            flags.append("-U__GNUC__")
        return emit_ir_of_text(source.name, text, flags, self._runtime)


def _head_words(file: Path) -> set[str]:
    return set(re.findall(r"\w+|##", " ".join(_HEADS.findall(file.read_text()))))


def _inner_name(name: str) -> str:
    return name if name in ("_start", "main") or name.startswith("__rp_") else PREFIX + name


def _inverted(table: dict[str, str]) -> dict[str, str]:
    return {word: key for key, words in table.items() for word in words.split()}
