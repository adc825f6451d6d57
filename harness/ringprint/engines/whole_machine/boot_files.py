"""Hands QEMU a kernel, an initrd and a disk.

Each is a file of that name in QEMU's working folder, since Multiboot puts the paths in memory.
"""

from collections.abc import Mapping
from pathlib import Path

from ringprint.base.files import write_output
from ringprint.recording.context import ImagePart


def write_inputs(inputs: Mapping[ImagePart, bytes], folder: Path) -> tuple[Path, ...]:
    for name, data in inputs.items():
        write_output(folder / name, data)
    return tuple(folder / name for name in inputs)


def kernel_options(inputs: Mapping[ImagePart, bytes], append: str) -> list[str]:
    """Each engine attaches the disk in its own way."""
    options = ["-kernel", "kernel", "-append", append] if "kernel" in inputs else []
    return [*options, "-initrd", "initrd"] if "initrd" in inputs else options
