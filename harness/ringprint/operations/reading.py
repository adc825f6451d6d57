"""Questions about recordings that need no QEMU."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ringprint.base.files import PathLike
from ringprint.base.progress import Progress, silent
from ringprint.compare import Comparison, compare
from ringprint.recording import Recording, open_recording

if TYPE_CHECKING:
    from ringprint.evidence import Verification


def load_recording(recording: Recording | PathLike, *, progress: Progress = silent) -> Recording:
    """Opens a recording, after checking every byte of it against its manifest."""
    if isinstance(recording, Recording):
        return recording
    path = Path(recording)
    return open_recording(
        path, lambda done, total: progress(f"checking {path}: {done / max(total, 1):.0%}")
    )


def diff(
    first: Recording | PathLike, second: Recording | PathLike, *, progress: Progress = silent
) -> Comparison:
    """Whether two recordings are the same run, and where they first differ."""
    return compare(*(load_recording(each, progress=progress) for each in (first, second)))


def verify(
    path: PathLike, *, keys: Iterable[PathLike] = (), expect: str | None = None
) -> "Verification":
    """Whether a recording, proof or receipt is whole, signed by each key, and the one expected."""
    from ringprint import evidence  # cryptography is slow to import

    return evidence.verify(
        Path(path), [evidence.load_public_key(Path(key)) for key in keys], expect
    )
