"""Writing one small file, whole or not at all."""

import os
import secrets
from pathlib import Path

from ringprint.errors import BadInput


def write_file(path: Path, data: bytes, *, mode: int = 0o666, overwrite: bool = False) -> None:
    """The file never has wider permissions than `mode`, even for a moment."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not overwrite:
            _create(path, data, mode)
            return
        partial = path.parent / f".{secrets.token_hex(8)}.partial"
        _create(partial, data, mode)
        try:
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        if isinstance(error, FileExistsError) and os.path.lexists(path):
            raise BadInput(f"{path} already exists. Choose another name.") from None
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def _create(path: Path, data: bytes, mode: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
    except BaseException:
        path.unlink()
        raise
