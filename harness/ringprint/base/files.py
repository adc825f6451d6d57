"""Files: written whole or not at all, and read with care where a stranger may have made them."""

import errno
import os
import secrets
import stat
import tempfile
from pathlib import Path
from typing import BinaryIO

from ringprint.base.errors import BadInput, NoAnswer, RingprintError
from ringprint.base.scratch import removed_afterwards

# What a file manager leaves in any folder that it has shown.
LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")

PathLike = str | os.PathLike[str]


def write_file(path: Path, data: bytes, *, mode: int = 0o666, overwrite: bool = False) -> None:
    """The file never has wider permissions than `mode`, even for a moment."""
    partial = path.parent / f".{secrets.token_hex(8)}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with removed_afterwards(partial):
            descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
            if overwrite:
                partial.replace(path)
            else:
                _add_name(partial, path)
    except OSError as error:
        raise cannot_write(str(path), error) from None


def write_output(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    """Replaces a plain file. Anything else, such as /dev/stdout, has to stay what it is."""
    try:
        if os.path.lexists(path) and not stat.S_ISREG(path.lstat().st_mode):
            path.write_bytes(data)
        else:
            write_file(path, data, mode=mode, overwrite=True)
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
    cause = f"Cannot write {what}: {error.strerror}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return NoAnswer(f"{cause} Make room there, or write elsewhere.")
    return BadInput(f"{cause} Choose a place that you can write to.")


def cannot_read(what: str, error: OSError) -> BadInput:
    fix = "Check its permissions." if isinstance(error, PermissionError) else "Check its name."
    return BadInput(f"Cannot read {what}: {error.strerror}. {fix}")


def open_regular(path: Path, *, follow_links: bool = False) -> BinaryIO:
    """Raises ValueError for a pipe, a device or a folder, and OSError for a link."""
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow_links else os.O_NOFOLLOW)
    descriptor = os.open(path, flags)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise ValueError("it is not a regular file")
    return os.fdopen(descriptor, "rb")


def read_regular(path: Path, limit: int, *, follow_links: bool = False) -> bytes:
    with open_regular(path, follow_links=follow_links) as file:
        size = os.fstat(file.fileno()).st_size
        if size > limit:
            raise ValueError(f"it has {size} bytes, and the limit is {limit}")
        return file.read(size)


def make_folder(folder: Path) -> None:
    """Raises BadInput unless `folder` is then one that can be written to."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if isinstance(error, FileExistsError):
            raise BadInput(f"{folder} is not a folder. Choose another.") from None
        raise cannot_write(f"in {folder}", error) from None
