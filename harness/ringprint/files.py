"""Writing one file, whole or not at all, and never over another unasked."""

import errno
import os
import secrets
from pathlib import Path

from ringprint.errors import BadInput, NoAnswer, RingprintError
from ringprint.scratch import removed_if_killed

# What a file manager leaves in any folder that it has shown.
LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")


def check_file_destination(path: Path, *, overwrite: bool) -> None:
    """Says whether a file may be written, before the work that makes it is done."""
    if not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_file():
        raise BadInput(f"{path} exists and is not a plain file. Choose another name.")
    if not overwrite:
        raise BadInput(f"{path} already exists. Choose another name, or replace it with --force.")


def write_file(path: Path, data: bytes, *, mode: int = 0o666, overwrite: bool = False) -> None:
    """The file never has wider permissions than `mode`, even for a moment."""
    partial = path.parent / f".{secrets.token_hex(8)}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with removed_if_killed(partial):
            try:
                descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
                with os.fdopen(descriptor, "wb") as file:
                    file.write(data)
                if overwrite:
                    partial.replace(path)
                else:
                    _add_name(partial, path)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(str(path), error) from None


def _add_name(partial: Path, path: Path) -> None:
    try:
        path.hardlink_to(partial)  # which, unlike a rename, fails if another has got there first
    except OSError:
        if os.path.lexists(path):
            raise BadInput(f"{path} already exists. Choose another name.") from None
        partial.replace(path)  # on a file system without links


def cannot_write(what: str, error: OSError) -> RingprintError:
    """A full disk is the machine's fault. Anything else comes of the path that was named."""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return (NoAnswer if is_full else BadInput)(f"Cannot write {what}: {error.strerror}.")
