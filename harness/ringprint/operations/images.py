"""Writes out what a scenario boots, for running QEMU by hand."""

import os
from dataclasses import dataclass
from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.base.files import PathLike, make_folder
from ringprint.base.progress import Progress, silent
from ringprint.engines.rings.session import export_boot
from ringprint.operations.prepare import prepare, resolve
from ringprint.recording.context import IMAGE_PARTS
from ringprint.scenario import Scenario

_FILES = ("kernel.elf", "program.elf", "launch", "config", "policy", "log", *IMAGE_PARTS)


@dataclass(frozen=True)
class Images:
    files: tuple[Path, ...]
    command: tuple[str, ...]  # QEMU's command line
    route: str


def build_images(
    scenario: Scenario | PathLike,
    output: PathLike,
    *,
    force: bool = False,
    progress: Progress = silent,
    **options: object,
) -> Images:
    """Writes the kernel, the program and their boot files into the folder `output`."""
    resolved, folder = resolve(scenario, options), Path(output)
    if os.path.lexists(folder / "manifest.json"):
        raise BadInput(f"{folder} is a recording. Choose another folder.")
    present = [name for name in _FILES if os.path.lexists(folder / name)]
    if present and not force:
        raise BadInput(
            f"{folder / present[0]} already exists. Choose another folder, or use --force."
        )
    progress(f"building {resolved.name}")
    boot = prepare(resolved).boot
    make_folder(folder)
    if boot.context.route == "unmodified":
        from ringprint.engines.qemu_log.engine import export

        written, command = export(boot, folder)
    else:
        written, command = export_boot(boot, folder)
    return Images(tuple(written), tuple(command), boot.context.route)
