"""Links units into a program's file, and makes of that file what the kernel runs.

After its script, the file has a digest of the rest, a line of JSON, the ELF file for the default
order, and the units.
"""

import dataclasses
import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ringprint.base.errors import BadInput
from ringprint.base.guest import Order
from ringprint.base.progress import Progress
from ringprint.build import toolchain
from ringprint.build.cache import key_of
from ringprint.build.program import BuiltProgram, link_program, object_of
from ringprint.build.runtimes import Runtime, open_runtime
from ringprint.driver.compiling import ORDER
from ringprint.driver.libraries import read_built, wrapped_name
from ringprint.driver.script import after_script, script
from ringprint.driver.units import Unit, decode_units
from ringprint.elf.sections import renamed, weakened

_VERSION = 1


@dataclass(frozen=True)
class LinkedProgram:
    runtime: int
    made_with: str  # the key of all that went into `elf` besides the units
    flags: list[str]  # the linker's
    wrapped: list[str]
    units: list[Unit]
    elf: bytes

    @classmethod
    def link(
        cls,
        units: list[Unit],
        flags: list[str],
        wrapped: list[str],
        runtime: Runtime,
        progress: Progress,
    ) -> Self:
        unlinked = cls(runtime.number, _key(runtime), flags, wrapped, units, b"")
        return dataclasses.replace(unlinked, elf=unlinked._link(ORDER, runtime, progress))

    @classmethod
    def read(cls, path: Path) -> Self:
        body = after_script(read_built(path))
        if body is None:
            raise BadInput(
                f"{path} was not linked by ringprint-cc or ringprint-c++. Build it with those, or "
                "run it on Linux, with argv under [command]."
            )
        digest, _, rest = body.partition(b"\n")
        if digest != key_of(rest).encode():
            raise BadInput(f"{path} is damaged. Link it again.")
        line, _, rest = rest.partition(b"\n")
        facts = json.loads(line)
        if facts.pop("version") != _VERSION:
            raise BadInput(f"{path} comes from a later ringprint. Use that one, or build it again.")
        size = facts.pop("elf_size")
        return cls(**facts, units=list(decode_units(rest[size:], str(path))), elf=rest[:size])

    def encode(self) -> bytes:
        facts = {key: getattr(self, key) for key in ("runtime", "made_with", "flags", "wrapped")}
        line = json.dumps({"version": _VERSION, **facts, "elf_size": len(self.elf)})
        rest = b"".join([line.encode(), b"\n", self.elf, *(unit.encode() for unit in self.units)])
        return script() + key_of(rest).encode() + b"\n" + rest

    def built(self, order: Order | None, most_sources: int, progress: Progress) -> BuiltProgram:
        with open_runtime(self.runtime) as runtime:
            is_ready = order == ORDER and self.made_with == _key(runtime)
            elf = self.elf if is_ready else self._link(order, runtime, progress)
        files = {name: text for unit in self.units for name, text in unit.files.items()}
        kept = sorted(files, key=lambda name: ".h" in Path(name).suffix)[:most_sources]
        return BuiltProgram(elf, {name: files[name] for name in kept})

    def _link(self, order: Order | None, runtime: Runtime, progress: Progress) -> bytes:
        wrapped = set(self.wrapped)
        objects = objects_of(self.units, order, runtime)
        for number, unit in enumerate(self.units if wrapped else ()):
            names = {name: wrapped_name(name, wrapped) for name in unit.needed}
            objects[number] = renamed(objects[number], functools.partial(_new_name, names))
        # A library's constructors run before those of whatever uses it.
        places = sorted(range(len(objects)), key=lambda n: -n if self.units[n].is_shared else 1)
        variables = {name for unit in self.units for name in unit.variables}
        objects = [objects[number] for number in places]
        return link_program(objects, variables, order, runtime, self.flags, progress)


def objects_of(units: Sequence[Unit], order: Order | None, runtime: Runtime) -> list[bytes]:
    """As with a dynamic loader, a shared library's definition gives way to any before it."""
    objects = toolchain.in_parallel(lambda unit: object_of(unit.module, order, runtime), units)
    defined: set[str] = set()
    for number, unit in enumerate(units):
        if unit.is_shared and (taken := defined.intersection(unit.defined)):
            objects[number] = weakened(objects[number], taken)
        defined.update(unit.defined)
    return objects


def _new_name(names: dict[str, str], name: str) -> str:
    return names.get(name, name)


def _key(runtime: Runtime) -> str:
    return key_of(runtime.key, runtime.linker_script)
