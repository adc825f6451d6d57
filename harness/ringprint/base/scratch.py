"""Temporary files and folders that go away however this process ends."""

import atexit
import os
import re
import secrets
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Its input is a pipe from this process. At its end, or at "now", it removes what the last
# line names.
_JANITOR = """
while IFS= read -r line && [ "$line" != now ]; do last=$line; done
[ -z "$last" ] || { path=$(printf '%b.' "$last"); command -p rm -rf -- "${path%.}"; }
"""
_TO_ESCAPE = re.compile(rb"[^\w/.-]")

# Janitors with nothing to watch. Starting one costs more than most work in a scratch folder.
_idle: list[subprocess.Popen[bytes]] = []


@contextmanager
def removed_afterwards(path: Path, is_kept: Callable[[], bool] = lambda: False) -> Iterator[None]:
    """Another process stands by to remove `path`, in case this one is killed or interrupted."""
    path, janitor, is_done = path.absolute(), _hire(), False
    assert janitor.stdin
    try:
        name = _TO_ESCAPE.sub(lambda byte: b"\\0%03o" % ord(byte[0]), os.fsencode(path))
        janitor.stdin.write(name + b"\n")
        try:
            yield
        finally:
            if is_kept() or _try_to_remove(path):
                with suppress(BrokenPipeError):  # a dead one is found out when it is next hired
                    janitor.stdin.write(b"\n")
                is_done = True
                _idle.append(janitor)
    finally:
        if not is_done:
            try:  # no Python code runs before the write, so no interrupt can strike there
                janitor.stdin.write(b"now\n")
            finally:
                janitor.stdin.close()
                janitor.wait()


def _hire() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (janitor := _idle.pop()).poll() is not None:
            janitor.communicate()
        return janitor
    return subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={},
        process_group=0,  # out of reach of a signal to ours
    )


def _dismiss_idle() -> None:
    while _idle:
        janitor = _idle.pop()
        assert janitor.stdin
        janitor.stdin.close()
        janitor.returncode = 0  # not waited for, since a forked process may still hold its pipe


atexit.register(_dismiss_idle)
os.register_at_fork(after_in_child=_dismiss_idle)


def _try_to_remove(path: Path) -> bool:
    """Whether it is gone. shutil.rmtree would turn some interrupts into other errors."""
    with suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        else:
            for entry in path.iterdir():
                _try_to_remove(entry)
            path.rmdir()
    return not os.path.lexists(path)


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
    if not any(stays.values()):
        return False
    for path in stays:
        if not stays[path]:
            _try_to_remove(path)
    return True
