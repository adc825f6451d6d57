"""What the harness says to a kernel, as guest/recorder/layout.h and guest/kernel/launch.h have it.

A recording brings its own kernel, so every released version has to be spoken. The structures of
version 1 are frozen, and each new setting goes at the end of `Settings`.
"""

from collections.abc import Mapping
from contextlib import suppress
from ctypes import LittleEndianStructure as Structure
from ctypes import c_char, c_uint8, c_uint16, c_uint32, c_uint64
from enum import IntEnum
from functools import lru_cache

from ringprint.base.errors import BadInput
from ringprint.elf.kernels import check_bootable, is_elf, symbol_address, word_at
from ringprint.recording.context import MAX_CPUS, ImagePart
from ringprint.recording.layout import Lane

LAYOUT_VERSION = 1  # of the recorder, in any kernel
KERNEL_PROTOCOL = 2  # of ringprint's own kernel
_LAYOUT_SYMBOL, _PROTOCOL_SYMBOL = "rp_layout_version", "kernel_protocol"
# Every recorder asks QEMU for this file, so its name outlasts stripping.
_RECORDER_MARK = b"opt/ringprint/config\0"


class Mode(IntEnum):
    RECORD = 0
    REPLAY = 1
    REPLAY_PARALLEL = 2


class MessageKind(IntEnum):
    PART = 1
    ALIVE = 2
    END = 3
    PANIC = 4
    LIMIT = 5
    STUCK = 6
    REPORT = 7


def fields(type_: type, names: str) -> list[tuple[str, type]]:
    return [(name, type_) for name in names.split()]


class Message(Structure):
    _fields_ = (*fields(c_uint8, "kind cpu"), ("size", c_uint16), ("value", c_uint32))


class Part(Structure):
    _fields_ = fields(c_uint32 * len(Lane), "offset used")


class End(Structure):
    _fields_ = (
        ("elapsed_ns", c_uint64),
        *fields(c_uint32, "stalled perturbed"),
        ("state", c_uint8 * 32),
    )


class Perturbation(Structure):
    _fields_ = (*fields(c_uint32, "kind cpu event lasting"), *fields(c_uint64, "address value"))


class Extent(Structure):
    _fields_ = fields(c_uint64, "offset size")


class Config(Structure):
    _fields_ = (
        *fields(c_uint32, "version mode cpus ring_size serial_transport guest_hash"),
        ("perturbation", Perturbation),
        *fields(Extent * MAX_CPUS, "schedule input"),
    )


class LaunchFile(Structure):
    _fields_ = (*fields(c_uint64, "offset size"), ("name", c_char * 256))


class Launch(Structure):
    _fields_ = (
        ("memory_size", c_uint64),
        ("context", c_uint8 * 24),
        *fields(c_uint64, "seed host_entropy epoch_ns timeout_ns step_limit"),
        *fields(c_uint32, "orders_memory seeded_scheduler seeded_entropy"),
        *fields(c_uint32, "file_count argument_count arguments_size"),
        *fields(c_uint64, "image_size entry main text_start text_end data_start data_end"),
        ("tls_size", c_uint64),
    )


class Settings(Structure):
    """Since version 2. A kernel reads as much of it as it knows."""

    _fields_ = fields(
        c_uint32,
        "protocol any_waiter checks memory_model"
        " own_data_start own_data_end own_bss_start is_direct lacks_stdin",
    )


@lru_cache(maxsize=2)
def protocol_of(kernel: bytes) -> int:
    """Which version ringprint's kernel speaks. Raises BadInput for one of a later release."""
    version = None
    with suppress(Exception):  # a broken kernel is QEMU's to refuse
        address = symbol_address(kernel, _PROTOCOL_SYMBOL)
        version = address and word_at(kernel, address)
    if version and version > KERNEL_PROTOCOL:
        raise BadInput(
            f"This recording's kernel speaks protocol version {version}, and this ringprint speaks "
            f"up to version {KERNEL_PROTOCOL}. Use the release that made it, or a later one."
        )
    return version or 1


def embeds_recorder(image: Mapping[ImagePart, bytes]) -> bool:
    """Raises BadInput, in words that follow the kernel's name, for one that no engine can run."""
    kernel, symbols = image.get("kernel"), image.get("symbols", b"")
    if kernel is None:
        return False
    symbols = symbols if is_elf(symbols) else b""
    try:
        check_bootable(kernel)
        address = symbol_address(symbols or kernel, _LAYOUT_SYMBOL)
        version = address and (word_at(kernel, address) or word_at(symbols, address))
    except BadInput:
        raise
    except Exception as error:  # pyelftools fails on a broken file in many ways
        whose = "or its symbols file is" if symbols else "is"
        raise BadInput(f"{whose} a damaged ELF file ({error}). Build it again.") from None
    if address is None and _RECORDER_MARK in kernel:
        lacking = "image.symbols has" if symbols else "it is stripped: it has"
        raise BadInput(
            f"embeds the recorder, but {lacking} no symbol {_LAYOUT_SYMBOL}. Leave the kernel "
            "unstripped, or name its unstripped ELF file in image.symbols."
        )
    # Where neither file has the symbol's value, the recorder itself checks it as it starts.
    if version and version != LAYOUT_VERSION:
        raise BadInput(
            f"embeds a recorder of layout version {version}, and this ringprint reads version "
            f"{LAYOUT_VERSION}. Build it with the recorder that came with this ringprint."
        )
    return address is not None
