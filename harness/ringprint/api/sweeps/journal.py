"""A sweep's folder: a line for each combination that is done, and the recordings that are kept.

A line is added only once its recording is in place. One that a kill tore is passed over, and its
combination runs again.
"""

import fcntl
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
from ringprint.scenario import Scenario

JOURNAL = "sweep.jsonl"
_HEADING = b'{"format":"ringprint-sweep","version":1}'
_FINISHED = b'{"finished":true}'
_KEPT_S = 7 * 86400  # how long the cache keeps a sweep that nobody takes up


class Journal:
    def __init__(self, folder: Path, file: BinaryIO, *, renews: bool) -> None:
        """With `renews`, a sweep that was finished starts afresh."""
        self.folder, self._file = folder, file
        self.rows: dict[str, Row] = {}  # by name
        file.seek(0)
        heading, *lines = file.read().split(b"\n")
        if heading not in (b"", _HEADING):
            raise BadInput(
                f"{folder / JOURNAL} is damaged, or is a later release's. Choose another folder."
            )
        for line in lines:
            with suppress(ValueError):
                row = Row.model_validate_json(line)
                self.rows[row.name] = row
        if not heading or (renews and lines[-1:] == [_FINISHED]):
            for name in self.rows:
                self.remove_files(name)
            self.rows.clear()
            file.truncate(0)
            file.write(_HEADING)

    def place_of(self, name: str) -> Path:
        """For a combination's recording. It has no dot, as its replays and reports have."""
        plain = re.sub(r"[^\w=,-]+", "-", name, flags=re.ASCII)[:100].lower().strip("-")
        return self.folder / (plain if plain == name else f"{plain}~{key_of(name)[:8]}")

    def remove_files(self, name: str) -> None:
        """Of an earlier result, or of a run that was interrupted."""
        place, row = self.place_of(name), self.rows.get(name)
        may_have_failed = not row.passed if row else place.exists()
        others = self.folder.glob(f"{place.name}.*") if may_have_failed else ()
        for path in (place, *others):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def add(self, row: Row) -> None:
        self._file.write(b"\n" + row.model_dump_json().encode())

    def finish(self) -> None:
        self._file.write(b"\n" + _FINISHED)


@contextmanager
def open_journal(folder: Path, *, renews: bool) -> Iterator[Journal]:
    make_folder(folder)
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
        yield Journal(folder, file, renews=renews)


def folder_in_cache(scenario: Scenario, *outputs: Path | None) -> Path:
    """Where the same command will look again, if it names no folder."""
    sweeps = cache_directory() / "sweeps"
    for journal in sweeps.glob(f"*/{JOURNAL}"):
        with suppress(OSError):
            if time.time() - journal.stat().st_mtime > _KEPT_S:
                shutil.rmtree(journal.parent)
    paths = (str(path and path.resolve()) for path in (scenario.path, *outputs))
    return sweeps / key_of(*paths, scenario.to_toml())[:16]
