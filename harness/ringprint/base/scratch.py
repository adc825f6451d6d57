"""Temporary files and folders that go away however this process ends."""

import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Its input is a pipe from this process, which ends without a line if the process dies.
_JANITOR = 'read verdict; [ "$verdict" = keep ] || [ ! -e "$1" ] || command -p rm -rf -- "$1"'


@contextmanager
def removed_afterwards(path: Path, is_kept: Callable[[], bool] = lambda: False) -> Iterator[None]:
    """Another process removes `path`, since a kill or an interrupt would stop this one halfway."""
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, "sh", path.absolute()],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,  # out of reach of a signal to ours
    )
    with janitor:
        try:
            yield
        finally:
            janitor.communicate(b"keep\n" if is_kept() else b"remove\n")


@contextmanager
def scratch_folder(
    keeps: Callable[[Path], bool] = lambda _: False, *, parent: str | None = None
) -> Iterator[Path]:
    """At the end, `keeps` says which of its entries stay. With none, the folder goes too."""
    # Named before it is made, so that the janitor is there first.
    folder = Path(parent or tempfile.gettempdir(), f"ringprint-{secrets.token_hex(8)}").absolute()
    with removed_afterwards(folder, lambda: _is_left_with(folder, keeps)):
        folder.mkdir(mode=0o700)
        yield folder


def _is_left_with(folder: Path, keeps: Callable[[Path], bool]) -> bool:
    """Whether any entry stays. If so, removes the others."""
    stays = {}
    with suppress(OSError):
        stays = {path: keeps(path) for path in folder.iterdir()}
        for path in [path for path in stays if not stays[path]] if any(stays.values()) else ():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink()
    return any(stays.values())
