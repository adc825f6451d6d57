"""Finds QEMU."""

import functools
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ringprint.base.errors import NoAnswer

_NAME = "qemu-system-x86_64"
_ASK_TIMEOUT_S = 30
_INSTALL = (
    "Install it with `apt-get install qemu-system-x86`, `dnf install qemu-system-x86-core`, "
    "`pacman -S qemu-system-x86` or `brew install qemu`, or name a binary in RINGPRINT_QEMU."
)


@dataclass(frozen=True)
class Qemu:
    path: str
    version: str
    has_sandbox: bool
    build: str = ""  # the version with its package's name, as in "7.2.9 (Debian 1:7.2+dfsg-7)"


def find_qemu() -> Qemu:
    wanted = os.environ.get("RINGPRINT_QEMU") or _NAME
    path = shutil.which(wanted)
    if path is None:
        raise NoAnswer(f"QEMU was not found: there is no program {wanted}. {_INSTALL}")
    return _describe(str(Path(path).absolute()))


@functools.cache
def _describe(path: str) -> Qemu:
    # A QEMU without seccomp refuses the option before it prints its version.
    for sandbox in (True, False) if sys.platform == "linux" else (False,):
        answer = _ask([path, *(["-sandbox", "on"] if sandbox else []), "-version"])
        if found := re.search(r"QEMU emulator version ((\d+(?:\.\d+)+).*)", answer):
            return Qemu(path, found[2], sandbox, found[1].strip()[:200])
    raise NoAnswer(f"{path} does not answer as QEMU does ({answer.strip()[:200]!r}). {_INSTALL}")


@functools.cache
def firmware_folders(path: str) -> list[str]:
    """Where the QEMU at `path` looks, in order."""
    return _ask([path, "-L", "help"]).splitlines()


def _ask(command: list[str]) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ASK_TIMEOUT_S,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswer(f"QEMU could not be started: {error}. {_INSTALL}") from None
    return (done.stdout + done.stderr).decode(errors="replace")
