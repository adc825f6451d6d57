"""Builds the parts of libc that a program needs, from a run-time's own files and from musl.

Inside libc every symbol has a prefix, so a program's own `read` or `malloc` cannot capture libc's
references. The linker script gives the plain names only to those that the program leaves undefined.
"""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ringprint.base.scratch import scratch_folder
from ringprint.build import toolchain
from ringprint.build.cache import cached, key_of
from ringprint.build.objects import emit_ir, emit_object, read_symbols, rename_symbols
from ringprint.build.runtimes import Runtime
from ringprint.recording.context import Order

PREFIX = "libc."
_DEFINITION = re.compile(
    r'^(?:define (?!internal|private)[^@]*@"?(?:\\01)?(\w+)|@(\w+) = (?!internal|private|extern))',
    re.MULTILINE,
)
# Freestanding, or the compiler would turn the loop in memset into a call to memset.
_FLAGS = ("-O2", "-ffreestanding", "-fno-strict-aliasing", "-fno-unroll-loops", "-fno-vectorize")
_OWN_FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror")
_MUSL_FLAGS = ("-std=c99", "-D_XOPEN_SOURCE=700", "-w")


@dataclass(frozen=True)
class Library:
    objects: list[bytes]
    script: str  # linker script statements that define the names that the program uses


@dataclass(frozen=True, order=True)
class _Unit:
    is_musl: bool
    name: str


def header_flags(runtime: Runtime, musl_internals: Iterable[Path] = ()) -> list[str]:
    """Where to find the standard headers. Ours extend musl's, so they come first."""
    headers = toolchain.zig_directory() / "lib" / "libc" / "include"
    folders = [runtime.library / "include", *musl_internals]
    folders += [headers / "x86_64-linux-musl", headers / "generic-musl"]
    searched = [f"-isystem{folder}" for folder in folders]
    return [*searched, f"-ffile-prefix-map={runtime.guest}=ringprint"]


def names_of(runtime: Runtime) -> set[str]:
    """All that a program can take from libc."""
    units = _Units(runtime)
    return {*units.providers(), *_inverted(units.recipe["aliases"])}


def build_libc(names: Iterable[str], order: Order | None, runtime: Runtime) -> Library:
    """The objects that define `names` and all that those need. Unknown names are left out."""
    units_of = _Units(runtime)
    providers, aliases = units_of.providers(), _inverted(units_of.recipe["aliases"])
    targets = {name: aliases.get(name, name) for name in sorted(names)}
    targets = {name: target for name, target in targets.items() if target in providers}
    objects: dict[_Unit, bytes] = {}
    wanted = {"_start", *targets.values()}
    while units := sorted({providers[n] for n in wanted if n in providers} - objects.keys()):
        built = toolchain.in_parallel(lambda unit: units_of.object(unit, order), units)
        objects.update(zip(units, built, strict=True))
        wanted = {n.removeprefix(PREFIX) for data in built for n in _needs(data)}
    script = "".join(
        f'"{name}" = "{_inner_name(target)}";\n'
        for name, target in targets.items()
        if name != _inner_name(target)
    )
    return Library([objects[unit] for unit in sorted(objects)], script)


class _Units:
    """The files of one run-time's libc, each compiled when it is first needed."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._musl = toolchain.zig_directory() / "lib" / "libc" / "musl"
        self.recipe = tomllib.loads(runtime.recipe)

    def providers(self) -> dict[str, _Unit]:
        """The file that defines each symbol. Ours win over musl's."""
        providers = {}
        for folder, listed in reversed(self.recipe["musl"].items()):
            every = (file.stem for file in (self._musl / "src" / folder).glob("*.c"))
            for name in every if listed == "*" else listed.split():
                providers[name] = _Unit(True, f"{folder}/{name}")
        for name, file in _inverted(self.recipe["defines"]).items():
            providers[name] = _Unit(True, file)
        own = [_Unit(False, file.stem) for file in sorted(self._runtime.library.glob("*.c"))]
        for unit, module in zip(own, toolchain.in_parallel(self._module, own), strict=True):
            providers |= {"".join(groups): unit for groups in _DEFINITION.findall(module)}
        return providers

    def object(self, unit: _Unit, order: Order | None) -> bytes:
        def make() -> bytes:
            data = emit_object(self._module(unit), order, self._runtime, is_program=False)
            return rename_symbols(data, _inner_name)

        return cached(key_of("libc object", self._runtime.key, repr(unit), str(order)), make)

    def _module(self, unit: _Unit) -> str:
        make = self._compile_musl if unit.is_musl else self._compile_own
        key = key_of("libc module", self._runtime.key, repr(unit))
        return cached(key, lambda: make(unit.name).encode()).decode()

    def _flags(self) -> list[str]:
        folders = ["arch/x86_64", "arch/generic", "src/include", "src/internal"]
        headers = header_flags(self._runtime, (self._musl / folder for folder in folders))
        return [*_FLAGS, *headers, "-include", str(self._runtime.library / "musl_port.h")]

    def _compile_own(self, name: str) -> str:
        return emit_ir(
            f"{name}.c", [*_OWN_FLAGS, *self._flags()], self._runtime.library, self._runtime
        )

    def _compile_musl(self, name: str) -> str:
        source = self._musl / "src" / f"{name}.c"
        text = source.read_text()
        for old, new in self.recipe["edits"].get(name, {}).items():
            assert text.count(old) == 1, f"{name}: cannot place the edit of {old!r}"
            text = text.replace(old, new)
        flags = [*_MUSL_FLAGS, *self._flags(), f"-iquote{source.parent}"]
        if name.startswith("string/"):
            # For GNU C they read whole words, past a string's end into other threads' variables.
            flags.append("-U__GNUC__")
        with scratch_folder() as folder:
            (folder / source.name).write_text(text)
            return emit_ir(source.name, flags, folder, self._runtime)


def _inner_name(name: str) -> str:
    return name if name in ("_start", "main") or name.startswith("__rp_") else PREFIX + name


def _inverted(table: dict[str, str]) -> dict[str, str]:
    return {word: key for key, words in table.items() for word in words.split()}


def _needs(data: bytes) -> list[str]:
    """Cached, since reading an object's symbols takes longer than linking it."""

    def make() -> bytes:
        return "\n".join(sorted(read_symbols(data).needed)).encode()

    return cached(key_of("libc needs", data), make).decode().split()
