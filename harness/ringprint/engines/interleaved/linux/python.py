"""Where a Python interpreter's standard library is, and how much of it a guest needs."""

import os
import posixpath
import re
from collections.abc import Iterator

from ringprint.engines.interleaved.linux.tree import Tree

_INTERPRETER = re.compile(r"python(?:3(\.\d+t?)?)?[dm]*|libpython3(\.\d+t?)[dm]*\.so[.\d]*")
# Its own tests, what needs a screen, what only builds or installs things, and other packages.
_DEAD_WEIGHT = re.compile(
    r"(test|.*/tests?|idlelib|tkinter|turtledemo|ensurepip|lib2to3|pydoc_data|config-[^/]*"
    r"|site-packages|dist-packages)/"
    r"|lib-dynload/(_tkinter|_test|_ctypes_test|_?xx).*|.*\.opt-\d\.pyc|.*\.(a|exe)"
)


def is_python(real_path: str) -> bool:
    """By its name. The library of a program that embeds Python counts too."""
    return _INTERPRETER.fullmatch(posixpath.basename(real_path)) is not None


def add_standard_library(tree: Tree, path: str, real_path: str) -> Iterator[str]:
    """Adds it, and what Python looks at to find it. Yields its files."""
    found = _INTERPRETER.fullmatch(posixpath.basename(real_path))
    minor = found and (found[1] or found[2])
    homes = [posixpath.dirname(real_path)]
    if settings := _virtual_environment(tree, path):
        homes.insert(0, settings.get("home", homes[0]))
        version = re.match(r"3(\.\d+)", settings.get("version") or settings.get("version_info", ""))
        minor = minor or (version and version[1])
    for home in homes:
        if library := _library_above(tree, home, f"python3{minor or '.*'}"):
            yield from _add_library(tree, tree.add(library))


def _add_library(tree: Tree, library: str) -> Iterator[str]:
    def is_dead_weight(path: str) -> bool:
        return _DEAD_WEIGHT.fullmatch(path.removeprefix(f"{library}/")) is not None

    return tree.add_contents(library, is_dead_weight)


def _virtual_environment(tree: Tree, path: str) -> dict[str, str]:
    for place in ("pyvenv.cfg", "../pyvenv.cfg"):
        if file := tree.add_if_there(posixpath.join(posixpath.dirname(path), place)):
            text = os.fsdecode(tree.on_host(file).read_bytes())
            return dict(re.findall(r"^\s*(\w+)\s*=\s*(.*?)\s*$", text, re.MULTILINE))
    return {}


def _library_above(tree: Tree, folder: str, pattern: str) -> str | None:
    for _ in tree.on_host(folder).parts:
        for lib in ("lib", "lib64"):
            for landmark in sorted(tree.on_host(folder).glob(f"{lib}/{pattern}/os.py")):
                return posixpath.join(folder, lib, landmark.parent.name)
        folder = posixpath.normpath(posixpath.join(folder, ".."))
    return None
