"""The host's files for a program that is started directly: which it gets, and which go back."""

import os
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.base.files import cannot_write, read_regular, write_file
from ringprint.recording import context as limits
from ringprint.recording.files import Left, Named

_OF_THE_MACHINE = ("/proc/", "/sys/", "/dev/")  # the host's would tell lies about the guest
_MOST_NEIGHBOURS, _LARGEST_NEIGHBOUR = 1000, 256 << 10


class Given:
    """Files with their bytes, and folders, whose names end with a slash. All names are absolute."""

    def __init__(self, folders: Iterable[str]) -> None:
        self.contents: dict[str, bytes] = {}
        self._asked_in: set[str] = set()
        for folder in folders:
            self._add(_whole(folder))

    def add_files(self, names: Iterable[str]) -> None:
        for name in names:
            self._add(_whole(name))

    def add_named(self, named: Iterable[Named]) -> bool:
        """Adds what a run looked for and lacked. Returns whether there was any."""
        before = len(self.contents)
        for name, use in named:
            folder = posixpath.dirname(name)
            if use == "list":
                self.add_files(_entries(name))
            elif (use != "replace" or Path(name).is_dir()) and self._add(name):
                if folder in self._asked_in:
                    self._add_neighbours(folder)
                self._asked_in.add(folder)
            else:
                self._add(folder)
        return len(self.contents) > before

    def _add_neighbours(self, folder: str) -> None:
        """Whoever reads two files of a folder may read them all, and would start anew for each."""
        names = _entries(folder)
        if len(names) <= min(_MOST_NEIGHBOURS, limits.MAX_FILES // 2 - len(self.contents)):
            for name in names:
                with suppress(OSError):
                    if Path(name).stat().st_size <= _LARGEST_NEIGHBOUR:
                        self._add(name)

    def _add(self, name: str) -> bool:
        is_known = name in self.contents or f"{name}/" in self.contents or name == "/"
        if is_known or f"{name}/".startswith(_OF_THE_MACHINE):
            return False
        try:
            if len(name.encode()) >= limits.MAX_PATH_BYTES:
                return False
            if Path(name).is_dir():
                self.contents[f"{name}/"] = b""
            elif Path(name).stat().st_size > limits.MAX_INPUT_BYTES:
                raise BadInput(
                    f"The program names {name}, which is past the limit of 1 GiB. "
                    "Give it a smaller file."
                )
            else:
                self.contents[name] = read_regular(
                    Path(name), limits.MAX_INPUT_BYTES, follow_links=True
                )
        except (OSError, ValueError):  # to the program, it is not there
            return False
        if len(self.contents) > limits.MAX_FILES:
            raise BadInput(
                f"The program names more than {limits.MAX_FILES} of the host's files. "
                "Give it fewer, or run it as a Linux command."
            )
        self._add(posixpath.dirname(name))
        return True


def copy_back(
    given: Given, left: Mapping[str, Left], writable: Sequence[Path], also: str | None
) -> list[str]:
    """Makes the changes below `writable`, or to names that start with `also`. Lists the rest."""
    roots = [folder.resolve() for folder in writable]

    def may_change(name: str) -> bool:
        # Through a symbolic link, a name below a root could lead anywhere.
        entry = Path(os.path.realpath(Path(name).parent), Path(name).name)
        return all(
            any(root in path.parents for root in roots) or (also and str(path).startswith(also))
            for path in (entry, Path(os.path.realpath(name)))
        )

    dropped = []
    name = ""
    try:
        for name, file in left.items():
            data = given.contents[file.origin] if file.origin else file.data
            if given.contents.get(name) == data or f"{name}/".startswith(_OF_THE_MACHINE):
                continue
            if not may_change(name):
                dropped += [] if name.endswith("/") else [name]
            elif name.endswith("/"):
                Path(name).mkdir(file.mode & 0o777 | 0o700, exist_ok=True)
            elif Path(name).is_file():
                Path(name).write_bytes(data)  # in place, so that its mode and its links stay
            elif not os.path.lexists(name):
                write_file(Path(name), data, mode=file.mode & 0o777)
        # Last, so that a failure above loses no file that the program had moved.
        for name in sorted(given.contents.keys() - left.keys(), reverse=True):
            if may_change(name) and not name.endswith("/"):
                Path(name).unlink(missing_ok=True)
            elif may_change(name):
                with suppress(OSError):  # it holds what the program never saw
                    Path(name).rmdir()
    except OSError as error:
        raise cannot_write(name, error) from None
    return dropped


def _whole(name: str) -> str:
    return "/" + os.path.abspath(name).lstrip("/")  # noqa: PTH100 - the guest has no links either


def _entries(folder: str) -> list[str]:
    try:
        return sorted(str(each) for each in Path(folder).iterdir())
    except (OSError, ValueError):
        return []
