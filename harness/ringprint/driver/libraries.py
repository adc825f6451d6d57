"""Finds and reads what is given to a link, and takes from archives the units that it needs."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ringprint.base.errors import BadInput
from ringprint.base.files import cannot_read, read_regular
from ringprint.driver.arguments import Library
from ringprint.driver.units import SECTION, Unit, decode_units
from ringprint.elf.sections import section_data

# Every program has these, as parts of its C and C++ libraries.
_BUILT_IN = re.compile(
    r"c|m|pthread|rt|dl|util|crypt|resolv|xnet|atomic|gcc(_s|_eh)?|ssp(_nonshared)?|unwind"
    r"|(std|sup)?c\+\+(abi|fs|exp|experimental)?"
)
_FILE_NAME = re.compile(r"lib(.*)\.(?:a|so[.\d]*)")
_ARCHIVE, _THIN = b"!<arch>\n", b"!<thin>\n"
_MEMBER_HEADER = 60
_MOST_BYTES = 4 << 30


class Member(NamedTuple):
    units: list[Unit]
    is_optional: bool  # it lies in an archive, and is only linked for what it defines


class _Foreign(BadInput):
    """Another compiler's code."""


def read_library(library: Library, folders: Sequence[str]) -> list[Member]:
    if not library.is_searched:
        try:
            return _members(Path(library.name), library.is_whole)
        except _Foreign:
            named = _FILE_NAME.fullmatch(Path(library.name).name)
            if named and _BUILT_IN.fullmatch(named[1]):
                return []
            raise
    names = [f"lib{library.name}.{suffix}" for suffix in ("so", "a")[library.is_static :]]
    names = [library.name[1:]] if library.name.startswith(":") else names
    passed_over = ""
    for path in (Path(folder, name) for folder in folders for name in names):
        try:
            if os.path.isfile(path):  # noqa: PTH113 - it never raises
                return _members(path, library.is_whole)
        except _Foreign:
            passed_over = passed_over or f" {path} was built by another compiler."
    if _BUILT_IN.fullmatch(library.name):
        return []
    raise BadInput(
        f"cannot find -l{library.name}.{passed_over} Build that library with ringprint-cc, and "
        "name its folder with -L."
    )


def choose_units(
    members: Sequence[Member], required: Iterable[str], wrapped: set[str]
) -> list[Unit]:
    """The order of archives only decides which is asked first, as if they were all in one group."""
    offers: dict[str, int] = {}
    for number, member in enumerate(members):
        for unit in member.units:
            for name in unit.defined:
                offers.setdefault(name, number)
    chosen: set[int] = set()
    defined: set[str] = set()
    wanted = list(required)

    def take(number: int) -> None:
        chosen.add(number)
        for unit in members[number].units:
            defined.update(unit.defined)
            wanted.extend(wrapped_name(name, wrapped) for name in unit.needed)

    for number in (number for number, member in enumerate(members) if not member.is_optional):
        take(number)
    for name in wanted:  # which grows
        if name not in defined and name in offers:
            take(offers[name])
    return _in_order_of_loading([members[number].units for number in sorted(chosen)])


def wrapped_name(name: str, wrapped: set[str]) -> str:
    """What the linker's --wrap makes of a reference."""
    if name.startswith("__real_") and (real := name.removeprefix("__real_")) in wrapped:
        return real
    return f"__wrap_{name}" if name in wrapped else name


def _in_order_of_loading(members: list[list[Unit]]) -> list[Unit]:
    """The program's own, then those of shared libraries. One that several hold counts once."""
    units = [unit for member in members for unit in member]
    own = [unit for unit in units if not unit.is_shared]
    shared = {unit.packed_module: unit for unit in units if unit.is_shared}
    for unit in own:
        shared.pop(unit.packed_module, None)
    return [*own, *shared.values()]


def _members(path: Path, is_whole: bool) -> list[Member]:
    data = read_built(path)
    if not data.startswith((_ARCHIVE, _THIN)):
        return [Member(_units(data, str(path)), False)]
    try:
        return [
            Member(_units(each, f"{path}({name})"), not is_whole)
            for name, each in _split(data, path)
        ]
    except ValueError:
        raise BadInput(f"The archive {path} is damaged. Make it again.") from None


def _split(archive: bytes, path: Path) -> Iterator[tuple[str, bytes]]:
    """Each member's name and bytes, in the format of GNU's ar. A thin one only names its files."""
    at, long_names = len(_ARCHIVE), b""
    while header := archive[at : at + _MEMBER_HEADER]:
        name, size, at = header[:16].rstrip(), int(header[48:58]), at + _MEMBER_HEADER
        is_table = name in (b"/", b"//", b"/SYM64/")
        held = size if is_table or archive.startswith(_ARCHIVE) else 0
        data, at = archive[at : at + held], at + held + held % 2
        if len(data) != held or not header.endswith(b"`\n"):
            raise ValueError
        if name == b"//":
            long_names = data
        elif not is_table:
            if name.startswith(b"/"):
                start = int(name[1:].split()[0])
                name = long_names[start : long_names.index(b"\n", start)]
            text = os.fsdecode(name.removesuffix(b"/"))
            yield text, data if held == size else read_built(path.parent / text)


def _units(data: bytes, where: str) -> list[Unit]:
    try:
        section = section_data(data, SECTION)
    except ValueError:
        section = None
    if section is None:
        raise _Foreign(
            f"{where} was not made by ringprint-cc, so its accesses to memory cannot be recorded. "
            "Build it again from clean, or run the program as a Linux command "
            "(docs/reference/linux.md)."
        )
    return list(decode_units(section, where))


def read_built(path: Path) -> bytes:
    """An object file, a library or a program."""
    try:
        return read_regular(path, _MOST_BYTES, follow_links=True)
    except OSError as error:
        raise cannot_read(str(path), error) from None
    except ValueError as error:
        raise BadInput(
            f"Cannot read {path}: {error}. Name a file that ringprint-cc made."
        ) from None
