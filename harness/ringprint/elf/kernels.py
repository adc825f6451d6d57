"""Looks into a kernel's file: whether QEMU can boot it, and where it is put."""

import io
import struct
from dataclasses import dataclass
from typing import Any

from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from ringprint.base.errors import BadInput
from ringprint.elf.kernel_symbols import KernelSymbols

_ELF = b"\x7fELF"
_LINUX_HEADER = slice(0x202, 0x206)
_MULTIBOOT_MAGIC, _MULTIBOOT_REACH, _MULTIBOOT_ADDRESSES = 0x1BADB002, 8192, 1 << 16
_XEN_PHYS32_ENTRY = 18


@dataclass(frozen=True)
class Multiboot:
    """Where QEMU puts a Multiboot kernel, in physical addresses."""

    entry: int
    loaded: tuple[range, ...]  # from its file


def multiboot_of(kernel: bytes) -> Multiboot | None:
    """None for a kernel that boots in another way."""
    offset = None if kernel[_LINUX_HEADER] == b"HdrS" else _multiboot_header(kernel)
    if offset is None:
        return None
    try:
        flags, header, start, end, entry = struct.unpack_from("<4xI4x3I4xI", kernel, offset)
        if flags & _MULTIBOOT_ADDRESSES:
            return Multiboot(entry, (range(start, end or header - offset + len(kernel)),))
        elf = _elf(kernel)
        entry, loaded = elf["e_entry"], []
        for segment in elf.iter_segments("PT_LOAD"):
            start, size = segment["p_paddr"], segment["p_filesz"]
            within = elf["e_entry"] - segment["p_vaddr"]
            if 0 <= within < size and segment["p_flags"] & P_FLAGS.PF_X:
                entry = start + within
            if segment["p_memsz"]:
                loaded.append(range(start, start + size))
    except Exception as error:  # pyelftools fails on a broken file in many ways
        raise BadInput(f"The Multiboot kernel is damaged ({error}). Build it again.") from None
    return Multiboot(entry, tuple(loaded))


def is_linux(kernel: bytes) -> bool:
    """Whether it is a bzImage, or an ELF file that says that it is Linux."""
    return kernel[_LINUX_HEADER] == b"HdrS" or (is_elf(kernel) and b"Linux version " in kernel)


def is_elf(data: bytes) -> bool:
    return data.startswith(_ELF)


def check_bootable(kernel: bytes) -> None:
    """Tries the ways of QEMU's -kernel in its order. An error's words follow the kernel's name."""
    if kernel[_LINUX_HEADER] == b"HdrS":
        return
    offset = _multiboot_header(kernel)
    flags = None if offset is None else struct.unpack_from("<4xI", kernel, offset)[0]
    if flags is None and not (is_elf(kernel) and _has_pvh_entry(_elf(kernel))):
        what = "an ELF file, but no kernel" if is_elf(kernel) else "not a kernel"
        raise BadInput(
            f"is {what} that QEMU can boot: it has no Linux boot header, no Multiboot 1 header in "
            "its first 8 KiB, and no PVH note. Name a bzImage, or a kernel with one of those. "
            "Give a boot sector as image.disk."
        )
    is_elf32 = kernel.startswith(_ELF + b"\1")
    if flags is not None and not flags & _MULTIBOOT_ADDRESSES and not is_elf32:
        raise BadInput(
            "is not a 32-bit ELF file, so QEMU boots it by Multiboot only if the header gives its "
            "addresses. Set bit 16 of the header's flags, and fill in the address fields."
        )


def _multiboot_header(kernel: bytes) -> int | None:
    for offset in range(0, min(len(kernel), _MULTIBOOT_REACH) - 11, 4):
        magic, flags, checksum = struct.unpack_from("<3I", kernel, offset)
        if magic == _MULTIBOOT_MAGIC and (magic + flags + checksum) % (1 << 32) == 0:
            return offset
    return None


def _elf(data: bytes) -> Any:
    return ELFFile(io.BytesIO(data))


def _has_pvh_entry(elf: Any) -> bool:
    notes = (note for segment in elf.iter_segments("PT_NOTE") for note in segment.iter_notes())
    return any((note["n_name"], note["n_type"]) == ("Xen", _XEN_PHYS32_ENTRY) for note in notes)


def symbol_address(data: bytes, name: str) -> int | None:
    # Searching first spares reading the whole symbol table of a kernel as large as Linux.
    if not is_elf(data) or name.encode() + b"\0" not in data:
        return None
    _elf(data).get_section_by_name(".symtab")  # raises for a damaged file, which has no names
    return next(iter(KernelSymbols(data).addresses(name)), None)


def word_at(data: bytes, address: int) -> int | None:
    for offset in _elf(data).address_offsets(address, 4) if is_elf(data) else ():
        return int(struct.unpack_from("<I", data, offset)[0])
    return None
