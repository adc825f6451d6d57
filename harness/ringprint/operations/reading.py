"""Questions about recordings that need no QEMU."""

from pathlib import Path

from ringprint.compare import Comparison, compare
from ringprint.operations.common import PathLike, Progress, silent
from ringprint.recording import Recording, open_recording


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
