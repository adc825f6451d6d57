"""A linked program is a shell script that starts ringprint, with the program's bytes after it."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

_START = b"#!/bin/sh\n# A program that ringprint-cc linked. It runs on ringprint's kernel.\n"
_ENTER = "from ringprint.cli import linked_program; linked_program()"
_END = b"\nexit\n"  # the shell reads no further


def script() -> bytes:
    start = f'exec {shlex.quote(sys.executable)} -P -c "{_ENTER}" "$0" "$@"'
    return _START + os.fsencode(start) + _END


def is_linked(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113 - even opening a pipe would disturb it
        return False
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_START)) == _START
    return False


def after_script(data: bytes) -> bytes | None:
    return data.partition(_END)[2] if data.startswith(_START) else None
