"""Builds the small images in programs/images, which know nothing of ringprint."""

import functools
import io
import random

import tomli_w
from elftools.elf.elffile import ELFFile
from ringprint.build import toolchain

from support import PROGRAMS

_SOURCES = PROGRAMS / "images"
_FLAGS = "--target=i386-none -ffreestanding -mgeneral-regs-only -O1 -g -Wall -Wextra -Werror"


@functools.cache
def _link(name, address, *link_flags):
    flags = [*toolchain.freestanding_flags()[len(toolchain.TARGET) :], *_FLAGS.split()]
    compiled = toolchain.clang([*flags, "-c", name, "-o", "-"], cwd=_SOURCES)
    script = f"ENTRY(start) SECTIONS {{ . = {address}; .text : {{ *(.multiboot) *(.text*) }} "
    script += ".data ALIGN(4096) : { *(.data*) } }"
    return toolchain.link([("image.o", compiled)], script, link_flags)


def ticker(*, stripped=False):
    return _link("ticker.c", 0x100000, *(["--strip-all"] if stripped else []))


def small():
    return _link("small.c", 0x100000)


def spinner():
    return _link("spinner.c", 0x100000)


def triple_fault():
    return _link("triple_fault.S", 0x100000)


def drivers():
    return _link("drivers.c", 0x100000)


def disk_reader():
    return _link("disk_reader.c", 0x100000)


@functools.cache
def racers():
    flags = [*toolchain.freestanding_flags(), *_FLAGS.split()[1:]]
    objects = [
        (f"{name}.o", toolchain.clang([*flags, "-c", name, "-o", "-"], cwd=_SOURCES))
        for name in ("racers.S", "racers.c")
    ]
    script = "ENTRY(start) SECTIONS { . = 0x100000; .text : { *(.multiboot) *(.text* .rodata*) } "
    script += ".data ALIGN(4096) : { *(.data*) data_end = .; } .bss : { *(.bss*) bss_end = .; } }"
    return toolchain.link(objects, script)


def stopwatch():
    return _link("stopwatch.c", 0x100000)


def sector_symbols():
    return _link("sector.S", 0x7C00)


def disk():
    """It boots, and is noise after its first two sectors."""
    code = ELFFile(io.BytesIO(sector_symbols())).get_section_by_name(".text").data()
    return code + random.Random(0).randbytes((1 << 20) - len(code))


def scenario(folder, *, files=None, tables=None, **keys):
    """Of the ticker, unless `files` has others. A key of None is left out."""
    files = {"kernel": ticker()} if files is None else files
    for name, data in files.items():
        (folder / name).write_bytes(data)
    usual = {"until": "finished", "checkpoint_every": 25_000}
    image = {name: name for name in files} | usual | keys
    image = {key: value for key, value in image.items() if value is not None}
    path = folder / "image.toml"
    path.write_text(tomli_w.dumps({"image": image, "machine": {"memory": "64M"}, **(tables or {})}))
    return path
