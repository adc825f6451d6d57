"""Finds a program's shared libraries as its loader would, without running either."""

import contextlib
import os
import posixpath
import re
import struct
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ringprint.base.errors import BadInput
from ringprint.elf.dynamic import Linking, Unloadable, read_linking
from ringprint.engines.interleaved.linux.tree import Tree

CACHE_PATH = "/etc/ld.so.cache"
_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_CACHE_HEADER = struct.Struct("<20sII20x")  # the number of entries, and the size of the strings
_CACHE_ENTRY = struct.Struct("<iII4xQ")  # kind, name, path, and the CPU features that it needs
_CACHE_X86_64 = 0x303

_LIB = ("lib/x86_64-linux-gnu", "lib64", "lib")  # what $LIB means depends on the distribution
_GLIBC_FOLDERS = [f"{prefix}/{lib}" for lib in _LIB for prefix in ("", "/usr")]
# glibc opens these by itself: to end or cancel a thread, and before 2.34 to look up names.
_GLIBC_OPENS = ("libgcc_s.so.1", "libnss_files.so.2")
_MUSL_FOLDERS = ["/lib", "/usr/local/lib", "/usr/lib"]
_PART_OF_MUSL = re.compile(r"lib(c|pthread|rt|m|dl|util|xnet)\.")


class LoaderCache:
    """The host's ld.so.cache, from which the guest gets one with only its own libraries."""

    @cached_property
    def paths(self) -> dict[str, str]:
        """By name, in the order in which the loader bisects them."""
        paths: dict[str, str] = {}
        with contextlib.suppress(OSError, ValueError, struct.error):
            whole = Path(CACHE_PATH).read_bytes()
            data = whole[whole.index(_CACHE_MAGIC) :]  # an older format may come first
            size = _CACHE_HEADER.unpack_from(data)[1] * _CACHE_ENTRY.size
            table = data[_CACHE_HEADER.size :][:size]
            for kind, *offsets, features in _CACHE_ENTRY.iter_unpack(table):
                if kind == _CACHE_X86_64 and not features:
                    name, path = (os.fsdecode(data[at : data.index(0, at)]) for at in offsets)
                    paths.setdefault(name, path)
        return paths

    def for_guest(self, tree: Tree) -> bytes | None:
        """Also adds the links by which it names them. None if the tree has no such library."""
        known = set(tree.paths())
        names = {posixpath.basename(path) for path in known}
        chosen = []
        for name, path in self.paths.items():
            if name in names and os.path.realpath(path) in known:
                tree.add(path)
                chosen.append((os.fsencode(name), os.fsencode(path)))
        table, strings = b"", b""
        start = _CACHE_HEADER.size + len(chosen) * _CACHE_ENTRY.size
        for key, value in chosen:
            at = start + len(strings)
            table += _CACHE_ENTRY.pack(_CACHE_X86_64, at, at + len(key) + 1, 0)
            strings += key + b"\0" + value + b"\0"
        head = _CACHE_HEADER.pack(_CACHE_MAGIC, len(chosen), len(strings))
        return head + table + strings if chosen else None


class _Loaded(NamedTuple):
    path: str  # as it was found
    linking: Linking
    needed_by: "_Loaded | None"


class Process:
    """One program as its loader sees it. What it loads is added to the tree."""

    def __init__(self, tree: Tree, cache: LoaderCache, env: Mapping[str, str]) -> None:
        self._tree, self._cache, self._env = tree, cache, env
        self._program: _Loaded | None = None
        self._musl_folders: list[str] | None = None
        self._names: set[str] = set()
        self.libraries: list[str] = []  # their real paths

    def start(self, path: str, linking: Linking, *, strict: bool) -> None:
        """`path` is the real one. Unless `strict`, a missing library is no error."""
        if not linking.loader:
            return
        self._program = _Loaded(path, linking, None)
        if not (loader := self._linking(linking.loader)):
            if strict:
                raise BadInput(
                    f"{path} needs the loader {linking.loader}, which this machine does not have. "
                    "Install it, or link the program statically."
                )
            return
        self._tree.add(linking.loader)
        self._names.add(loader.soname or "")
        if posixpath.basename(linking.loader).startswith("ld-musl-"):
            self._musl_folders = self._read_musl_folders(linking.loader)
        preloaded = re.findall(r"[^ :]+", self._env.get("LD_PRELOAD", ""))
        self._load(self._program, [*preloaded, *linking.needed], strict=strict)
        if self._musl_folders is None:
            self._load(self._program, _GLIBC_OPENS, strict=False)

    def open(self, path: str, linking: Linking, *, strict: bool) -> None:
        """Adds what a library needs if the program opens it while it runs."""
        self._load(_Loaded(path, linking, self._program), linking.needed, strict=strict)

    def _load(self, first: _Loaded, names: Iterable[str], *, strict: bool) -> None:
        waiting = deque((name, first) for name in names)
        while waiting:
            name, user = waiting.popleft()
            is_builtin = self._musl_folders is not None and _PART_OF_MUSL.match(name)
            if name in self._names or is_builtin:
                continue
            for path in self._candidates(name, user):
                if linking := self._linking(path):
                    self.libraries.append(self._tree.add(path))
                    self._names |= {name, linking.soname or name}
                    found = _Loaded(path, linking, user)
                    waiting.extend((needed, found) for needed in linking.needed)
                    break
            else:
                if strict:
                    raise BadInput(
                        f"{user.path} needs the library {name}, which its loader would not find. "
                        "Install it, or name its folder in the scenario, as in "
                        'command.env = { LD_LIBRARY_PATH = "lib" }.'
                    )

    def _linking(self, path: str) -> Linking | None:
        """As a loader does, this passes over what is not a library for this machine."""
        with contextlib.suppress(OSError, Unloadable):
            if (file := self._tree.on_host(path)).is_file():
                return read_linking(file)
        return None

    def _candidates(self, name: str, user: _Loaded) -> Iterator[str]:
        if "/" in name:
            yield from _expand(name, user)
            return
        chain = [user]
        while chain[-1].needed_by:
            chain.append(chain[-1].needed_by)
        chosen = _expand(self._env.get("LD_LIBRARY_PATH", "").replace(";", ":"), chain[-1])
        if self._musl_folders is not None:
            paths = (_expand(each.linking.runpath or each.linking.rpath, each) for each in chain)
            folders = [*chosen, *(folder for path in paths for folder in path), *self._musl_folders]
        elif user.linking.runpath is not None:
            folders = [*chosen, *_expand(user.linking.runpath, user)]
        else:
            paths = (_expand(e.linking.rpath, e) for e in chain if e.linking.runpath is None)
            folders = [*(folder for path in paths for folder in path), *chosen]
        yield from (posixpath.join(folder, name) for folder in folders)
        if self._musl_folders is None:
            if name in self._cache.paths:
                yield self._cache.paths[name]
            yield from (posixpath.join(folder, name) for folder in _GLIBC_FOLDERS)

    def _read_musl_folders(self, loader: str) -> list[str]:
        prefix = posixpath.dirname(posixpath.dirname(loader))
        listing = self._tree.add_if_there(posixpath.join(prefix, "etc/ld-musl-x86_64.path"))
        if not listing:
            return _MUSL_FOLDERS
        return re.findall(r"[^:\n]+", os.fsdecode(self._tree.on_host(listing).read_bytes()))


def _expand(search_path: str | None, user: _Loaded) -> list[str]:
    """The folders of a search path, in which an empty one is the working folder."""
    origin = posixpath.dirname(user.path) or "."

    def expanded(folder: str, lib: str) -> str:
        values = {"ORIGIN": origin, "LIB": lib, "PLATFORM": "x86_64"}
        pattern = r"\$(ORIGIN|LIB|PLATFORM)\b|\$\{(ORIGIN|LIB|PLATFORM)\}"
        return re.sub(pattern, lambda found: values[found[1] or found[2]], folder) or "."

    folders = search_path.split(":") if search_path else []
    return list(dict.fromkeys(expanded(folder, lib) for folder in folders for lib in _LIB))
