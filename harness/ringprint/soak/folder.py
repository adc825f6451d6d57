"""A soak's folder, which is in a state to go on from at every instant.

The journal is replaced whole. A kept run is moved into place, with its note, before the journal
counts it, and is counted from that note if the soak dies in between.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from ringprint.base import canonical
from ringprint.base.errors import BadInput
from ringprint.base.files import read_regular
from ringprint.recording.destinations import make_output_folder
from ringprint.soak.journal import VERSION, Journal, Run, Tally

Model = TypeVar("Model", bound=BaseModel)

JOURNAL, NOTE, RECORDED, REPLAYED = "soak.json", "run.json", "recorded", "replayed"
_LOCK, _PARTIAL = ".soak.lock", ".soak.partial"
_MAX_FILE_BYTES = 16 << 20


@dataclass(frozen=True)
class KeptRun:
    """A run that diverged or had no answer, with those of its recordings that were made."""

    run: Run
    recording: Path | None
    replay: Path | None


class SoakFolder:
    def __init__(self, path: Path, scenarios: Sequence[Tally]) -> None:
        self.path = path
        self._partial = path / _PARTIAL
        if os.path.lexists(path / JOURNAL):
            self.journal = _read(Journal, path / JOURNAL)
            _check_same(path, self.journal.scenarios, scenarios)
        elif earlier := self._kept_folders():
            raise BadInput(
                f"{path} has {earlier[min(earlier)].name} but no {JOURNAL}. Choose another folder."
            )
        else:
            self.journal = Journal(scenarios=list(scenarios))
        self._count_kept()
        shutil.rmtree(self._partial, ignore_errors=True)
        self._partial.mkdir()
        self.save()

    def save(self) -> None:
        _write(self._partial / JOURNAL, self.journal)
        (self._partial / JOURNAL).replace(self.path / JOURNAL)

    def reload(self) -> Journal:
        """What there is to go on from, after an interruption that may have struck in mid-count."""
        self.journal = _read(Journal, self.path / JOURNAL)
        self._count_kept()
        return self.journal

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """An empty folder, for `keep` to take or to be thrown away."""
        folder = self._partial / "run"
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def keep(self, workspace: Path, run: Run) -> None:
        _write(workspace / NOTE, run)
        workspace.rename(self.path / f"run-{run.number}")

    def kept(self) -> Iterator[KeptRun]:
        for number, folder in self._kept_folders().items():
            with suppress(BadInput):  # what is counted is the user's to tidy
                paths = (folder / RECORDED, folder / REPLAYED)
                yield KeptRun(_note_in(folder, number), *(p if p.is_dir() else None for p in paths))

    def _count_kept(self) -> None:
        for number, folder in self._kept_folders().items():
            if not self.journal.is_counted(number):
                self.journal.count(_note_in(folder, number))

    def _kept_folders(self) -> dict[int, Path]:
        found = ((re.fullmatch(r"run-([1-9][0-9]*)", p.name), p) for p in self.path.iterdir())
        return dict(sorted((int(match[1]), path) for match, path in found if match))


@contextmanager
def open_folder(path: Path, scenarios: Sequence[Tally]) -> Iterator[SoakFolder]:
    """Starts a soak of these scenarios there, or takes up the one that was begun."""
    make_output_folder(path)
    with (path / _LOCK).open("ab") as lock:  # which the system releases, however this ends
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(
                f"Another soak is running in {path}. Wait for it, or choose another folder."
            ) from None
        try:
            yield SoakFolder(path, scenarios)
        finally:
            shutil.rmtree(path / _PARTIAL, ignore_errors=True)


def digests_in(path: Path) -> set[str]:
    """Of the scenarios whose soak was begun there, if one was."""
    if not os.path.lexists(path / JOURNAL):
        return set()
    return {tally.digest for tally in _read(Journal, path / JOURNAL).scenarios}


def _check_same(path: Path, earlier: Sequence[Tally], wanted: Sequence[Tally]) -> None:
    names = [tally.name for tally in earlier]
    changed = [
        old.name for old, new in zip(earlier, wanted, strict=False) if old.digest != new.digest
    ]
    if names != [tally.name for tally in wanted]:
        why = f"it is of {', '.join(names)}"
    elif changed:
        why = f"the program, inputs or options of {changed[0]} have changed since, or ringprint has"
    else:
        return
    raise BadInput(f"{path} holds another soak: {why}. Choose another folder for this one.")


def _note_in(folder: Path, number: int) -> Run:
    run = _read(Run, folder / NOTE)
    if run.number != number:
        raise BadInput(f"{folder} holds run {run.number}. Move it out of {folder.parent}.")
    return run


def _read(model: type[Model], path: Path) -> Model:
    try:
        return canonical.unseal(model, read_regular(path, _MAX_FILE_BYTES), VERSION)
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else canonical.reason(error)
        raise BadInput(
            f"{path} is damaged, or is not a soak's: {why}. Choose another folder to start afresh."
        ) from None


def _write(path: Path, record: BaseModel) -> None:
    with path.open("wb") as file:
        file.write(canonical.seal(record))
        file.flush()
        os.fsync(file.fileno())
