"""A recording in memory, so that it can pass between the workers of a soak or a sweep."""

from pathlib import Path, PurePosixPath

from ringprint.base.errors import BadEvidence, NoAnswer
from ringprint.recording.manifest import STREAMS
from ringprint.recording.reader import open_recording
from ringprint.recording.recording import Recording

Parcel = dict[str, bytes]  # each file, by its path within the recording

MAX_PARCEL_BYTES = 1 << 30


def pack(folder: Path) -> Parcel:
    files = [path for path in folder.rglob("*") if path.is_file()]
    if sum(path.stat().st_size for path in files) > MAX_PARCEL_BYTES:
        raise NoAnswer(
            "The recording is too large to pass on: the limit is 1 GiB. Make the run shorter."
        )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def unpack(parcel: Parcel, folder: Path) -> Recording:
    """Writes a new folder, and checks it like any recording."""
    names = [PurePosixPath(name) for name in parcel]
    if any(name.is_absolute() or ".." in name.parts or not name.parts for name in names):
        raise BadEvidence("A recording arrived with a file that is not within it.")
    for parent in {folder / STREAMS, *(folder / name.parent for name in names)}:
        parent.mkdir(parents=True, exist_ok=True)
    for name, data in parcel.items():
        (folder / name).write_bytes(data)
    return open_recording(folder)
