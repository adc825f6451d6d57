"""What an ELF file asks of the dynamic loader."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAGIC = b"\x7fELF"


@dataclass(frozen=True)
class Linking:
    loader: str | None
    soname: str | None
    needed: tuple[str, ...]
    rpath: str | None
    runpath: str | None


class Unloadable(Exception):
    """An x86-64 Linux cannot load the file. The message completes "it is ..."."""


def read_linking(path: Path) -> Linking:
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise Unloadable("not an ELF file")
        try:
            return _linking(ELFFile(file))
        except Unloadable:
            raise
        except Exception:  # pyelftools fails on a broken file in many ways
            raise Unloadable("a damaged ELF file") from None


def _linking(elf: Any) -> Linking:
    if elf["e_machine"] != "EM_X86_64" or elf.elfclass != 64:
        raise Unloadable(f"built for {elf.elfclass}-bit {elf.get_machine_arch()}, not for x86-64")
    if elf["e_type"] not in ("ET_EXEC", "ET_DYN"):
        raise Unloadable("an ELF file that has not been linked into a program or a library")
    loader = None
    tags: list[Any] = []
    for segment in elf.iter_segments():
        if segment["p_type"] == "PT_INTERP":
            loader = os.fsdecode(segment.data().partition(b"\0")[0])
        elif segment["p_type"] == "PT_DYNAMIC":
            tags = list(segment.iter_tags())

    def values(name: str) -> list[str]:
        return [getattr(tag, name) for tag in tags if tag["d_tag"] == f"DT_{name.upper()}"]

    soname, rpath, runpath = (next(iter(values(n)), None) for n in ("soname", "rpath", "runpath"))
    return Linking(loader, soname, tuple(values("needed")), rpath, runpath)
