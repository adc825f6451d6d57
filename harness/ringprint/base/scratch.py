"""Temporary folders that go away even if this process is killed."""

import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Its input is a pipe from this process, which ends without a line only if the process dies.
_JANITOR = 'read line || rm -rf -- "$1"'


@contextmanager
def removed_if_killed(path: Path) -> Iterator[None]:
    """Does nothing to `path` unless this process dies within the block."""
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, "sh", path.absolute()],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,  # out of reach of a signal to ours
    )
    try:
        yield
    finally:
        janitor.communicate(b"\n")


@contextmanager
def scratch_folder(
    keeps: Callable[[Path], bool] = lambda _: False, *, parent: str | None = None
) -> Iterator[Path]:
    """At the end, `keeps` says which of its entries stay. With none, the folder goes too."""
    # Named before it is made, so that the janitor is there first.
    folder = Path(parent or tempfile.gettempdir(), f"ringprint-{secrets.token_hex(8)}").absolute()
    with removed_if_killed(folder):
        try:
            folder.mkdir(mode=0o700)
            yield folder
        finally:
            with suppress(OSError):
                for path in [path for path in folder.iterdir() if not keeps(path)]:
                    if path.is_dir() and not path.is_symlink():
                        shutil.rmtree(path, ignore_errors=True)
                    else:
                        path.unlink()
                folder.rmdir()
