"""Reads and renames the global symbols of an object file."""

import io
from collections.abc import Callable
from dataclasses import dataclass

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


@dataclass(frozen=True)
class Linkage:
    defined: frozenset[str]
    needed: frozenset[str]
    optional: frozenset[str]  # weak references, which are null unless something defines them


def read_symbols(data: bytes) -> Linkage:
    defined, needed, optional = set(), set(), set()
    for table in _tables(ELFFile(io.BytesIO(data))):
        for symbol in table.iter_symbols():
            binding = symbol["st_info"]["bind"]
            if binding == "STB_LOCAL":
                continue
            if symbol["st_shndx"] != "SHN_UNDEF":
                defined.add(symbol.name)
            elif binding == "STB_WEAK":
                optional.add(symbol.name)
            else:
                needed.add(symbol.name)
    return Linkage(frozenset(defined), frozenset(needed), frozenset(optional))


def rename_symbols(data: bytes, rename: Callable[[str], str]) -> bytes:
    """Renames after code generation, which adds calls of its own, to memcpy for one."""
    elf = ELFFile(io.BytesIO(data))
    (table,) = _tables(elf)
    renamed, names = bytearray(data), bytearray(table.stringtable.data())

    def overwrite(offset: int, record: bytes) -> None:
        renamed[offset : offset + len(record)] = record

    for index, symbol in enumerate(table.iter_symbols()):
        if symbol["st_info"]["bind"] != "STB_LOCAL":
            # A symbol starts with the offset of its name.
            position = table["sh_offset"] + index * table["sh_entsize"]
            overwrite(position, len(names).to_bytes(4, "little"))
            names += rename(symbol.name).encode() + b"\0"

    # The longer string table goes at the end of the file.
    header = table.stringtable.header
    header["sh_offset"], header["sh_size"] = len(data), len(names)
    position = elf["e_shoff"] + table["sh_link"] * elf["e_shentsize"]
    overwrite(position, elf.structs.Elf_Shdr.build(header))
    return bytes(renamed + names)


def _tables(elf: ELFFile) -> list[SymbolTableSection]:
    return [section for section in elf.iter_sections() if isinstance(section, SymbolTableSection)]
