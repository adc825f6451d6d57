"""Where a Perl interpreter's standard library is."""

import os
import posixpath
import re
from collections.abc import Iterator

from ringprint.engines.interleaved.linux.tree import Tree

_INTERPRETER = re.compile(r"perl[\d.]*|libperl\.so[.\d]*")
# The folders of @INC are compiled in. Those with one of these modules are Perl's own.
_FOLDER = re.compile(rb"\0(/[!-~]*perl[!-~]*)(?=\0)")
_LANDMARKS = ("strict.pm", "Config.pm")


def is_perl(real_path: str) -> bool:
    """By its name. The library of a program that embeds Perl counts too."""
    return _INTERPRETER.fullmatch(posixpath.basename(real_path)) is not None


def add_standard_library(tree: Tree, real_path: str) -> Iterator[str]:
    """Adds it, without its manual and its C headers. Yields its files."""
    for folder in map(os.fsdecode, _FOLDER.findall(tree.on_host(real_path).read_bytes())):
        if any(os.path.isfile(f"{folder}/{name}") for name in _LANDMARKS):  # noqa: PTH113
            yield from tree.add_contents(tree.add(folder), _is_dead_weight)


def _is_dead_weight(path: str) -> bool:
    return path.endswith((".pod", ".h"))
