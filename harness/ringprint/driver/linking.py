"""The link that a command line asks for: of a program, a shared library or one larger object."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ringprint.base.errors import BadInput
from ringprint.base.progress import Progress
from ringprint.base.scratch import scratch_folder
from ringprint.build import toolchain
from ringprint.build.program import MISSING
from ringprint.build.runtimes import Runtime
from ringprint.driver import probes
from ringprint.driver.arguments import Invocation
from ringprint.driver.compiling import ORDER
from ringprint.driver.libraries import Member, choose_units
from ringprint.driver.linked import LinkedProgram, objects_of
from ringprint.driver.units import SECTION, Unit
from ringprint.elf import sections

_MOST_NAMED = 12
_MACHINE_AT = 18  # in an ELF file


class Voice(NamedTuple):
    warn: Callable[[str], None]
    progress: Progress


def link(
    invocation: Invocation, members: Sequence[Member], runtime: Runtime, voice: Voice
) -> bytes:
    if invocation.idle_link_flags:
        toolchain.lld([*invocation.idle_link_flags, "--version"])  # it refuses any unknown flag
    required = [*invocation.required, *["main"] * (invocation.makes == "executable")]
    units = choose_units(members, required, set(invocation.wrapped))
    if stale := next((unit for unit in units if unit.runtime != runtime.number), None):
        raise BadInput(f"{stale.name} was compiled by another ringprint. Build again from clean.")
    if invocation.makes != "executable":
        return _library(units, invocation, runtime)
    program = LinkedProgram.link(
        units, invocation.link_flags, invocation.wrapped, runtime, voice.progress
    )
    missing = _missing_functions(program)
    if missing and probes.is_probe(invocation, units):
        raise BadInput(
            "".join(f"undefined reference to `{name}'\n" for name in missing)
            + "The link fails because it looks like a build system's test for these functions. If "
            "it is a real program, set RINGPRINT_MISSING=warn: it then links, and a run ends only "
            "if it calls one of them."
        )
    if missing:
        more = f" and {len(missing) - _MOST_NAMED} more" * (len(missing) > _MOST_NAMED)
        voice.warn(
            f"a call of what is missing will end the run: {', '.join(missing[:_MOST_NAMED])}{more}"
        )
    return program.elf if probes.asks_for_format(units) else program.encode()


def _missing_functions(program: LinkedProgram) -> list[str]:
    needed = {name for unit in program.units for name in unit.needed}
    needed -= {name for unit in program.units for name in unit.defined}
    stubs = (s for s in sections.symbols_in(program.elf) if s.section == sections.ABSOLUTE)
    absent = needed.intersection(symbol.name for symbol in stubs if symbol.value in MISSING)
    return sorted(absent.union(filter(probes.ends_the_run, needed)))


def _library(units: list[Unit], invocation: Invocation, runtime: Runtime) -> bytes:
    """Nothing is loaded at run time, so a shared library is an object file that is linked whole."""
    own = [unit for unit in units if not unit.is_shared]
    with scratch_folder() as folder:
        paths = [folder / f"{number}.o" for number in range(len(own))]
        for path, code in zip(paths, objects_of(own, ORDER, runtime), strict=True):
            path.write_bytes(code)
        (folder / "empty.a").write_bytes(b"!<arch>\n")
        inputs = map(str, [*paths, folder / "empty.a"])
        flags = ["-r", "-melf_x86_64", *invocation.link_flags]
        toolchain.lld([*flags, *inputs, "-o", f"{folder}/out"])
        code = (folder / "out").read_bytes()
    if invocation.makes == "shared":
        units = [dataclasses.replace(unit, is_shared=True) for unit in units]
        # Tests put it on LD_LIBRARY_PATH, where the host's loader passes over another machine's.
        code = code[:_MACHINE_AT] + bytes(2) + code[_MACHINE_AT + 2 :]
    return sections.with_section(code, SECTION, b"".join(unit.encode() for unit in units))
