"""Where a command's output may go: never into a recording, nor unasked over what is there."""

import os
from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.base.files import make_folder
from ringprint.recording.manifest import MANIFEST
from ringprint.recording.reader import looks_like_recording


def check_destination(path: Path, *, overwrite: bool = False) -> None:
    """Raises BadInput unless a recording may go there. Only a recording is ever replaced."""
    try:
        is_folder = path.is_dir() and not path.is_symlink()
        if path.resolve() in (Path.cwd(), *Path.cwd().parents):
            raise BadInput(f"{path} holds the current folder. Name a new folder inside it.")
        check_outside_recordings(path.parent)
        if not os.path.lexists(path) or (is_folder and not any(path.iterdir())):
            return
    except (OSError, ValueError, RuntimeError) as error:
        raise BadInput(
            f"Cannot write a recording at {path}: {error}. Choose another name."
        ) from None
    if not (is_folder and looks_like_recording(path)):
        raise BadInput(f"{path} exists and is not a recording. Choose another name.")
    if not overwrite:
        raise BadInput(f"{path} already exists. Choose another name, or replace it with --force.")


def check_file_destination(path: Path, *, overwrite: bool) -> None:
    """Says whether a file may be written, before the work that makes it is done."""
    check_outside_recordings(path.parent)
    if not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_file():
        raise BadInput(f"{path} exists and is not a plain file. Choose another name.")
    if not overwrite:
        raise BadInput(f"{path} already exists. Choose another name, or replace it with --force.")


def make_output_folder(folder: Path) -> None:
    check_outside_recordings(folder)
    make_folder(folder)


def check_outside_recordings(folder: Path) -> None:
    """Whatever is added to a recording makes it count as damaged."""
    place = Path(os.path.realpath(folder))
    for each in (place, *place.parents):
        if os.path.lexists(each / MANIFEST) and looks_like_recording(each):
            raise BadInput(
                f"{each} is a recording, and writing within it would damage it. Write elsewhere."
            )
