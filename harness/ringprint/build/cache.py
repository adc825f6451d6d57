"""A store of build results by content. It only ever saves time: damage reads as a miss.

A file's time is that of its last use, and the least recently used go when the store is full.
"""

import contextlib
import functools
import os
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from blake3 import blake3

from ringprint.base.errors import BadInput, RingprintError
from ringprint.base.files import write_file

_DIGEST_SIZE = 32
_DEFAULT_SIZE = "2G"
_BLOCK = 4096  # what the smallest file takes
_SLACK = 8  # an eighth of the size may be written between two counts
_FRESH_S = 600  # a use this soon after the last is not worth a write
_LEDGER = "written"  # gains a byte for each block that is stored, until the next count
_ENTRIES = "[0-9a-f]" * 2 + "/" + "[0-9a-f]" * 64


def cache_directory() -> Path:
    if chosen := os.environ.get("RINGPRINT_CACHE"):
        return Path(chosen)
    if (shared := Path(os.environ.get("XDG_CACHE_HOME", ""))).is_absolute():
        return shared / "ringprint"
    try:
        return Path.home() / ".cache" / "ringprint"
    except RuntimeError:  # a user with no home, as in a container, gets a place that stores nothing
        return Path(os.devnull, "ringprint")


def size_limit() -> int:
    text = os.environ.get("RINGPRINT_CACHE_SIZE") or _DEFAULT_SIZE
    if not (size := re.fullmatch(r"([0-9]{1,9}) ?([KMGT])(?:I?B)?", text.strip().upper())):
        raise BadInput(f"RINGPRINT_CACHE_SIZE is {text!r}. Write a size such as 500M or 4G.")
    return int(size[1]) << 10 * (1 + "KMGT".index(size[2]))


def key_of(*parts: str | bytes) -> str:
    hasher = blake3()
    for part in parts:
        data = os.fsencode(part)
        hasher.update(len(data).to_bytes(8, "little")).update(data)
    return hasher.hexdigest()


# Debian's kernel always stays, and no version is in its key: a newer one would change every
# command's fingerprint.
KERNEL_KEY = key_of("Debian's kernel", "linux-image-cloud-amd64")


@functools.cache
def tree_key(folder: Path) -> str:
    """A key for the names and contents of all the files below one of ringprint's own folders."""
    # Another process may be writing bytecode, under a name that is gone a moment later.
    files = sorted(p for p in folder.rglob("*") if p.parent.name != "__pycache__" and p.is_file())
    return key_of(*(key_of(p.relative_to(folder).as_posix(), p.read_bytes()) for p in files))


def stored(key: str, folder: str | None = None) -> bytes | None:
    with contextlib.suppress(OSError):
        with _path(key, folder).open("rb", buffering=0) as file:
            used = os.fstat(file.fileno()).st_mtime
            seal, data = file.read(_DIGEST_SIZE), file.readall()
        if seal == _seal(key, data):
            if time.time() - used > _FRESH_S:
                with contextlib.suppress(OSError):  # the cache may be another user's
                    os.utime(_path(key, folder))
            return data
    return None


def cached(key: str, make: Callable[[], bytes], folder: str | None = None) -> bytes:
    """The bytes stored under `key`, made and stored first if they are missing."""
    if (found := stored(key, folder)) is not None:
        return found
    limit, made = size_limit(), make()
    with contextlib.suppress(RingprintError, OSError):
        write_file(_path(key, folder), _seal(key, made) + made, overwrite=True)
        if not folder:
            _account_for(_DIGEST_SIZE + len(made), limit)
    return made


def cached_within(folder: str, limit: int, key: str, make: Callable[[], bytes]) -> bytes:
    """As `cached`, for large results: their folder keeps the last used, up to `limit` bytes."""
    found, path = cached(key, make, folder), _path(key, folder)
    with contextlib.suppress(OSError):
        os.utime(path)
        _keep_last_used(path.parent.iterdir(), limit)
    return found


def _account_for(size: int, limit: int) -> None:
    """Counts the whole store only when enough has been written that it could be full."""
    with (cache_directory() / _LEDGER).open("ab", buffering=0) as ledger:
        is_uncounted = not ledger.tell()
        ledger.write(bytes(_blocks(size)))
        if is_uncounted or ledger.tell() * _BLOCK > limit // _SLACK:
            ledger.truncate(1)
            files = (file for file in cache_directory().glob(_ENTRIES) if file.name != KERNEL_KEY)
            _keep_last_used(files, limit - limit // _SLACK)


def _keep_last_used(files: Iterable[Path], limit: int) -> None:
    found = []
    for file in files:
        with contextlib.suppress(OSError):  # another process may be removing the same files
            status = file.stat()
            found.append((status.st_mtime_ns, _blocks(status.st_size) * _BLOCK, file))
    for _, size, file in sorted(found, reverse=True):
        limit -= size
        if limit < 0:
            file.unlink(missing_ok=True)


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)


def _path(key: str, folder: str | None) -> Path:
    return cache_directory() / (folder or key[:2]) / key


def _seal(key: str, data: bytes) -> bytes:
    return bytes.fromhex(key_of(key, data))
