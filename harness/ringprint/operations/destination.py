"""Whether a file may be written, known before the work that makes it is done."""

import os
from pathlib import Path

from ringprint.errors import BadInput


def check_file_destination(path: Path, *, overwrite: bool) -> None:
    if not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_file():
        raise BadInput(f"{path} exists and is not a plain file. Choose another name.")
    if not overwrite:
        raise BadInput(f"{path} already exists. Choose another name, or replace it with --force.")
