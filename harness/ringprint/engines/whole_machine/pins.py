"""What a replay depends on that a recording does not hold: QEMU's version, and its firmware."""

from pathlib import Path

from blake3 import blake3

from ringprint.base.errors import NoAnswer
from ringprint.qemu.find import Qemu, firmware_folders
from ringprint.recording.context import Context

_BIOS = "bios-256k.bin"
_LOADERS = ("linuxboot_dma.bin", "multiboot_dma.bin", "pvh.bin")  # one of them starts a kernel


def firmware(qemu: Qemu, *, has_kernel: bool) -> dict[str, str]:
    """The digests of the files that QEMU would load."""
    digests = {}
    for name in (_BIOS, *(_LOADERS if has_kernel else ())):
        paths = (Path(folder, name) for folder in firmware_folders(qemu.path))
        if path := next(filter(Path.is_file, paths), None):
            digests[name] = blake3(path.read_bytes()).hexdigest()
    if _BIOS not in digests:
        raise NoAnswer(f"{qemu.path} has no firmware {_BIOS}. Install the package seabios.")
    return digests


def check_pins(context: Context, qemu: Qemu, *, has_kernel: bool) -> None:
    if qemu.version != context.qemu:
        raise NoAnswer(
            f"This was recorded with QEMU {context.qemu[:40]}, and {qemu.path} is {qemu.version}. "
            "Only the same version runs it the same way: name one in RINGPRINT_QEMU, "
            "or record again."
        )
    found = firmware(qemu, has_kernel=has_kernel)
    if changed := sorted({name for name, _ in found.items() ^ context.firmware.items()}):
        raise NoAnswer(
            f"The firmware of {qemu.path} is not the one that this was recorded with: "
            f"{', '.join(changed)} changed. Install the same packages, or record again."
        )
