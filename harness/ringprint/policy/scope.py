"""What the text of a grant's resource, or of a guard's root, stands for."""

import posixpath
from enum import IntEnum

DEVICES = ("stdin", "stdout", "stderr", "realtime", "monotonic", "<pipe>")


class Scope(IntEnum):
    """enum scope in guest/calls/policy.h."""

    ANYTHING = 0
    DEVICE = 1
    FILE = 2
    FOLDER = 3


def scope_of(resource: str) -> tuple[Scope, bytes]:
    if resource == "*":
        return Scope.ANYTHING, b""
    if resource in DEVICES:
        return Scope.DEVICE, resource.encode()
    if resource.endswith(("/", "/*")):
        return Scope.FOLDER, folder_name(resource.removesuffix("*"))
    return Scope.FILE, posixpath.normpath(resource).encode()


def folder_name(path: str) -> bytes:
    """Ends with a slash, or is empty for the program's own folder."""
    normal = posixpath.normpath(path)
    return b"" if normal == "." else normal.rstrip("/").encode() + b"/"
