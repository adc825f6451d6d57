"""A store of build results by content. It only ever saves time: damage reads as a miss."""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path

from blake3 import blake3

from ringprint.base.errors import RingprintError
from ringprint.base.files import write_file

_DIGEST_SIZE = 32


def cache_directory() -> Path:
    if chosen := os.environ.get("RINGPRINT_CACHE"):
        return Path(chosen)
    if (shared := Path(os.environ.get("XDG_CACHE_HOME", ""))).is_absolute():
        return shared / "ringprint"
    try:
        return Path.home() / ".cache" / "ringprint"
    except RuntimeError:  # a user with no home, as in a container, gets a place that stores nothing
        return Path(os.devnull, "ringprint")


def key_of(*parts: str | bytes) -> str:
    hasher = blake3()
    for part in parts:
        data = os.fsencode(part)
        hasher.update(len(data).to_bytes(8, "little")).update(data)
    return hasher.hexdigest()


@functools.cache
def tree_key(folder: Path) -> str:
    """A key for the names and contents of all the files below one of ringprint's own folders."""
    # Another process may be writing bytecode, under a name that is gone a moment later.
    files = sorted(p for p in folder.rglob("*") if p.parent.name != "__pycache__" and p.is_file())
    return key_of(*(key_of(p.relative_to(folder).as_posix(), p.read_bytes()) for p in files))


def stored(key: str, folder: str | None = None) -> bytes | None:
    with contextlib.suppress(OSError):
        with _path(key, folder).open("rb", buffering=0) as file:
            seal, data = file.read(_DIGEST_SIZE), file.readall()
        if seal == _seal(key, data):
            return data
    return None


def cached(key: str, make: Callable[[], bytes], folder: str | None = None) -> bytes:
    """The bytes stored under `key`, made and stored first if they are missing."""
    if (found := stored(key, folder)) is not None:
        return found
    made = make()
    with contextlib.suppress(RingprintError):
        write_file(_path(key, folder), _seal(key, made) + made, overwrite=True)
    return made


def cached_within(folder: str, limit: int, key: str, make: Callable[[], bytes]) -> bytes:
    """As `cached`, for large results: their folder keeps the last used, up to `limit` bytes."""
    found, path = cached(key, make, folder), _path(key, folder)
    with contextlib.suppress(OSError):  # another process may be removing the same files
        os.utime(path)
        for file in sorted(path.parent.iterdir(), key=lambda file: -file.stat().st_mtime_ns):
            limit -= file.stat().st_size
            if limit < 0:
                file.unlink()
    return found


def _path(key: str, folder: str | None) -> Path:
    return cache_directory() / (folder or key[:2]) / key


def _seal(key: str, data: bytes) -> bytes:
    return bytes.fromhex(key_of(key, data))
