"""Opening a recording, which may come from a stranger: nothing is used before it is checked."""

import os
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from ringprint.base import canonical
from ringprint.base.errors import BadEvidence, BadInput, NoAnswer
from ringprint.base.files import LITTER, PathLike, read_regular
from ringprint.base.progress import Progress, silent
from ringprint.recording.bootable import Streams
from ringprint.recording.manifest import (
    KERNEL,
    KIT_MANIFEST,
    MANIFEST,
    MAX_MANIFEST_BYTES,
    PROGRAM,
    RECEIPTS,
    SCENARIO,
    SOURCES,
    STREAMS,
    Listing,
    Manifest,
    StoredFile,
    image_file,
)
from ringprint.recording.recording import Recording, empty_streams, fingerprint_of
from ringprint.recording.stream import Stream

OnCount = Callable[[int, int], None]  # entries checked, and how many there are
_ENTRIES_FOR_A_THREAD = 1 << 18


def open_recording(path: Path, progress: OnCount | None = None) -> Recording:
    """Recomputes every file's hash and the whole tree.

    Raises BadInput if this is no recording, NoAnswer if it is unfinished, and BadEvidence if it
    is damaged.
    """
    _recognise(path)
    with blaming(path, MANIFEST):
        manifest_bytes = read_regular(path / MANIFEST, MAX_MANIFEST_BYTES)
        manifest = Manifest.decode(manifest_bytes)
    attached, streams = read_listed(path, MANIFEST, manifest, progress)
    tree = fingerprint_of(streams, manifest.context.hash)
    with blaming(path, MANIFEST):
        if (tree.root, tree.components) != (manifest.fingerprint, manifest.components):
            raise ValueError("its fingerprint is not that of the streams")
    return Recording(path, manifest, manifest_bytes, attached, streams, tree)


def read_listed(
    path: Path, own_name: str, listing: Listing, progress: OnCount | None = None
) -> tuple[dict[str, bytes], Streams]:
    """The attached files and the streams of a folder, each checked against the listing."""
    _check_listing(path, own_name, listing)
    attached = {name: _attached(path, name, listing.files[name]) for name in listing.attached()}
    streams = empty_streams(path, listing.context)
    _check_streams(path, listing, streams, progress)
    return attached, streams


def looks_like_kit(path: Path) -> bool:
    return os.path.lexists(path / KIT_MANIFEST) and not os.path.lexists(path / MANIFEST)


def looks_like_recording(path: Path) -> bool:
    """Whether a folder is, or once was, a recording. One missing file does not change that."""
    images = ((image_file(part), SCENARIO) for part in ("kernel", "disk"))
    return not looks_like_kit(path) and any(
        sum(os.path.lexists(path / name) for name in (MANIFEST, STREAMS, *marks)) >= 3
        for marks in ((KERNEL, PROGRAM), *images)
    )


def _recognise(path: Path) -> None:
    if looks_like_kit(path):
        raise BadInput(
            f"{path} is a kit, which holds no events and can only be replayed: by `ringprint "
            "replay`, or in Python by `replay_kit`."
        )
    if not looks_like_recording(path):
        with suppress(OSError, ValueError):  # a later version may have other files, and says so
            Manifest.decode(read_regular(path / MANIFEST, MAX_MANIFEST_BYTES))
        if inner := _recording_in(path):
            raise BadInput(f"{path} is not a recording. Name one inside it, such as {inner}.")
        what = "is not a recording" if os.path.lexists(path) else "does not exist"
        raise BadInput(f"{path} {what}. Name a folder that `ringprint record -o` wrote.")
    if not os.path.lexists(path / MANIFEST):
        raise NoAnswer(f"{path} is unfinished: it has no {MANIFEST}. Record the run again.")


def _recording_in(folder: Path) -> Path | None:
    with suppress(OSError, ValueError):
        return next(filter(looks_like_recording, sorted(folder.iterdir())), None)
    return None


@contextmanager
def blaming(path: Path, name: str) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise NoAnswer(f"{path / name} cannot be read. Check its permissions.") from None
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else canonical.reason(error)
        raise BadEvidence(
            f"{path} is damaged or was edited. {name}: {why}. Get an intact copy."
        ) from None


def _check_listing(path: Path, own_name: str, manifest: Listing) -> None:
    """Exactly the listed files, at their sizes, and no link: so no name leads outside."""
    folders = {SOURCES, STREAMS, RECEIPTS}
    known = {own_name, *folders, *manifest.files}
    for folder in ("", f"{SOURCES}/", f"{STREAMS}/"):
        if folder == f"{SOURCES}/" and not os.path.lexists(path / folder):
            continue
        with blaming(path, folder or "."), os.scandir(path / folder) as found:
            for each in found:
                if folder + each.name not in known and each.name not in LITTER:
                    raise ValueError(f"{each.name!r} is not part of the recording")
                if folder + each.name in folders and not each.is_dir(follow_symlinks=False):
                    raise ValueError(f"{each.name} is not a folder")
    for name, expected in manifest.files.items():
        with blaming(path, name):
            status = (path / name).lstat()
            if not stat.S_ISREG(status.st_mode):
                raise ValueError("it is not a regular file")
            if status.st_size != expected.size:
                raise ValueError(f"it has {status.st_size} bytes and should have {expected.size}")


def _attached(path: Path, name: str, expected: StoredFile) -> bytes:
    with blaming(path, name):
        data = read_regular(path / name, expected.size)
        if StoredFile.of(data) != expected:
            raise ValueError("its hash is not the one in the manifest")
    return data


def _check_streams(
    path: Path, manifest: Listing, streams: Streams, progress: OnCount | None
) -> None:
    present = [each for lanes in streams for each in lanes.values() if each.name in manifest.files]
    total = sum(map(sum, manifest.entries.values()))
    abandoned = False

    def after_frame() -> None:
        if abandoned:
            raise NoAnswer("The check was abandoned.")
        if progress:
            progress(sum(stream.entries for stream in present), total)

    def check(stream: Stream) -> None:
        with blaming(path, stream.name):
            entries = manifest.entries[stream.lane.label][stream.cpu]
            stream.check(entries, manifest.files[stream.name], after_frame)

    threads = min(total // _ENTRIES_FOR_A_THREAD, os.cpu_count() or 1, 4)
    if threads < 2:
        for stream in present:
            check(stream)
        return
    with ThreadPoolExecutor(threads) as pool:
        try:
            list(pool.map(check, present))
        finally:
            abandoned = True  # so that a flaw or Ctrl-C does not wait for the other streams


def load_recording(recording: Recording | PathLike, *, progress: Progress = silent) -> Recording:
    """Opens a recording, after checking every byte of it against its manifest."""
    if isinstance(recording, Recording):
        return recording
    path = Path(recording)
    return open_recording(
        path, lambda done, total: progress(f"checking {path}: {done / max(total, 1):.0%}")
    )
