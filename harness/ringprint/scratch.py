"""Temporary folders that go away even if this process is killed."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Its input is a pipe from this process, which ends without a line only if the process dies.
_JANITOR = 'read line || rm -rf -- "$1"'


@contextmanager
def removed_if_killed(folder: Path) -> Iterator[None]:
    """Does nothing to `folder` unless this process dies within the block."""
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, "sh", folder.absolute()],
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
def scratch_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="ringprint-"))
    try:
        with removed_if_killed(folder):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
