"""A sweep's folder: a line for each combination that is done, and the recordings that are kept.

A line is added only once its recording is in place. One that a kill tore is passed over, and its
combination runs again.
"""

import fcntl
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ringprint.api.sweeps.results import Row
from ringprint.base.errors import BadInput
from ringprint.base.files import LITTER, make_folder
from ringprint.build.cache import cache_directory, key_of
from ringprint.recording.destinations import make_output_folder
from ringprint.scenario import Scenario

JOURNAL = "sweep.jsonl"
_HEADING = b'{"format":"ringprint-sweep","version":1}'
_FINISHED = b'{"finished":true}'
_ENDED_WITH_ERRORS = b'{"finished":false}'
_LONGEST_NAME = 100
_SUFFIXES = re.compile(r"(\.case-[0-9]+)?(\.html)?$")  # of a recording's replays and reports
_KEPT_S = 7 * 86400  # how long the cache keeps a sweep that nobody takes up


class Journal:
    def __init__(self, folder: Path, file: BinaryIO, *, keeps: bool, force: bool) -> None:
        """A finished sweep starts afresh unless it `keeps`. With `force`, any that ended does."""
        self.folder, self._file = folder, file
        self._earlier_files: dict[str, list[Path]] = {}  # by the name of their recording
        for path in folder.iterdir():
            self._earlier_files.setdefault(_SUFFIXES.sub("", path.name), []).append(path)
        self.rows: dict[str, Row] = {}  # by name
        file.seek(0)
        heading, *lines = file.read().split(b"\n")
        if heading not in (b"", _HEADING):
            raise BadInput(
                f"{folder / JOURNAL} is damaged, or is a later release's. Choose another folder."
            )
        for line in lines:
            with suppress(ValueError):
                match json.loads(line):
                    case {"dropped": str(name)}:
                        self.rows.pop(name, None)
                    case entry:
                        row = Row.model_validate(entry)
                        self.rows[row.name] = row.moved_to(self.place_of(row.name))
        endings = [_FINISHED, _ENDED_WITH_ERRORS] if force else [] if keeps else [_FINISHED]
        if not heading or (lines and lines[-1] in endings):
            file.truncate(0)  # first, so that a kill leaves no line without its recording
            file.write(_HEADING)
            for name in self.rows:
                self._remove_files(name)
            self.rows.clear()

    def place_of(self, name: str) -> Path:
        """For a combination's recording. It has no dot, as its replays and reports have."""
        plain = re.sub(r"[^\w=,-]+", "-", name, flags=re.ASCII)[:_LONGEST_NAME].lower().strip("-")
        # Any number of names may be the same but for what was left out, so 32 bits would collide.
        return self.folder / (plain if plain == name else f"{plain}~{key_of(name)[:16]}")

    def drop(self, name: str) -> None:
        """An earlier result, or what an interrupted run left. No line outlives its recording."""
        if self.rows.pop(name, None):
            self._file.write(b"\n" + json.dumps({"dropped": name}).encode())
        self._remove_files(name)

    def _remove_files(self, name: str) -> None:
        for path in self._earlier_files.pop(self.place_of(name).name, ()):
            is_folder = path.is_dir() and not path.is_symlink()
            shutil.rmtree(path) if is_folder else path.unlink(missing_ok=True)

    def add(self, row: Row) -> None:
        line = json.dumps(vars(row), default=os.fspath)  # pydantic refuses a path that is no UTF-8
        self._file.write(b"\n" + line.encode())

    def end(self, *, has_errors: bool) -> None:
        self._file.write(b"\n" + (_ENDED_WITH_ERRORS if has_errors else _FINISHED))


@contextmanager
def open_journal(folder: Path, *, keeps: bool, force: bool) -> Iterator[Journal]:
    make_output_folder(folder)
    is_taken = any(path.name not in LITTER for path in folder.iterdir())
    if is_taken and not os.path.lexists(folder / JOURNAL):
        raise BadInput(f"{folder} exists and is not a sweep's folder. Choose another with -o.")
    with (folder / JOURNAL).open("a+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # released however this process ends
        except BlockingIOError:
            raise BadInput(
                f"The same sweep is running in {folder}. Wait for it, or choose a folder with -o."
            ) from None
        yield Journal(folder, file, keeps=keeps, force=force)


def folder_in_cache(scenario: Scenario, *outputs: Path | None) -> Path:
    """Where the same command will look again, if it names no folder."""
    sweeps = cache_directory() / "sweeps"
    try:
        make_folder(sweeps)
    except BadInput as error:
        raise BadInput(
            f"{error} A sweep needs a folder for its journal. Name one with -o."
        ) from None
    for journal in sweeps.glob(f"*/{JOURNAL}"):
        with suppress(OSError):
            if time.time() - journal.stat().st_mtime > _KEPT_S:
                shutil.rmtree(journal.parent)
    paths = (str(path and path.resolve()) for path in (scenario.path, *outputs))
    return sweeps / key_of(*paths, scenario.to_toml())[:16]
