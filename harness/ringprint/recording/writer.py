"""Writing a recording: in a hidden folder beside its place, and moved there once it is whole."""

import os
import secrets
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Self

from ringprint.base import canonical
from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.files import cannot_write, read_regular
from ringprint.base.scratch import removed_afterwards
from ringprint.recording.bootable import Bootable
from ringprint.recording.context import STORED_PARTS, Context, ImagePart, PlantedFault
from ringprint.recording.destinations import check_destination
from ringprint.recording.layout import FED, Lane
from ringprint.recording.manifest import (
    KERNEL,
    MANIFEST,
    MAX_ATTACHED_BYTES,
    MAX_MANIFEST_BYTES,
    PROGRAM,
    SCENARIO,
    SOURCES,
    STORY,
    STREAMS,
    VERSION,
    Manifest,
    StoredFile,
    image_file,
    source_file,
)
from ringprint.recording.recording import Recording, empty_streams, fingerprint_of
from ringprint.recording.story import MAX_STORY_BYTES, Story
from ringprint.recording.stream import StreamWriter

_SHARED_FROM_BYTES = 1 << 20
_MOST_NEIGHBOURS = 200  # looked at for each file, so that a full folder does not slow a run


class RecordingWriter:
    """A context manager. Unless `finish` returns, it leaves nothing behind and replaces nothing."""

    def __init__(
        self,
        path: Path,
        context: Context,
        kernel: bytes,
        program: bytes,
        sources: Mapping[str, bytes],
        scenario: str,
        *,
        overwrite: bool = False,
        original: Bootable | None = None,
        image: Mapping[ImagePart, bytes] | None = None,
    ) -> None:
        """For a replay, `original` is the recording or the kit that it follows.

        An `image` is stored in place of `kernel` and `program`.
        """
        place = Path(os.path.realpath(path))
        if original and original.path.resolve() in (place, *place.parents):
            raise BadInput(f"{path} is within the recording being replayed. Choose another name.")
        check_destination(path, overwrite=overwrite)
        self._path, self._place, self._overwrite = path, place, overwrite
        self._context = context
        self.original = original if isinstance(original, Recording) else None
        self._hidden = place.with_name(f".{place.name[:50]}.{secrets.token_hex(4)}.partial")
        self._sources = tuple(name.encode(errors="replace").decode() for name in sources)
        self._attached = (
            {image_file(part): data for part, data in image.items()}
            if image
            else {KERNEL: kernel, PROGRAM: program}
        )
        self._attached[SCENARIO] = scenario.encode(errors="replace")
        for number, text in enumerate(sources.values()):
            self._attached[source_file(number, self._sources[number])] = text
        self._streams = empty_streams(self._hidden, context)
        self._writers = {
            (cpu, lane): StreamWriter(stream, original.streams[cpu][lane] if original else None)
            for cpu, lanes in enumerate(self._streams)
            for lane, stream in lanes.items()
        }
        self._event_bytes = 0
        self._fault: PlantedFault | None = None
        self._checks: list[Callable[[Recording], object]] = []
        self.teller: Callable[[Recording], Story] | None = None  # whose story `finish` stores

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(removed_afterwards(self._hidden))
            try:
                self._hidden.mkdir(parents=True)
            except OSError as error:
                raise cannot_write(f"a recording at {self._path}", error) from None
            with self._writing():
                (self._hidden / STREAMS).mkdir()
                (self._hidden / SOURCES).mkdir()
                for name, data in self._attached.items():
                    if not self._share(name, data):
                        (self._hidden / name).write_bytes(data)
            self._clean_up = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._clean_up.close()

    def _share(self, name: str, data: bytes) -> bool:
        """Makes a large file a second name of the same one in a neighbouring recording."""
        if len(data) < _SHARED_FROM_BYTES or name not in map(image_file, STORED_PARTS):
            return False
        own = self._hidden / name
        for neighbour in islice(self._place.parent.iterdir(), _MOST_NEIGHBOURS):
            with suppress(OSError, ValueError):
                status = (neighbour / name).lstat()
                is_ours = stat.S_ISREG(status.st_mode) and status.st_uid == os.getuid()
                if is_ours and status.st_size == len(data):
                    own.hardlink_to(neighbour / name)
                    if read_regular(own, len(data)) == data:
                        return True
            own.unlink(missing_ok=True)
        return False

    @property
    def events(self) -> int:
        """How many have arrived so far."""
        return self._event_bytes // self._streams[0][Lane.EVENT].type.itemsize

    def append(self, cpu: int, lane: Lane, data: bytes | memoryview) -> None:
        """Takes whole entries, and keeps no reference to `data`."""
        writer = self._writers[cpu, lane]
        if len(data) % writer.stream.type.itemsize:
            raise NoAnswer(f"The guest sent part of an entry in {writer.stream.name}.")
        with self._writing():
            writer.append(data)
        if lane == Lane.EVENT:
            self._event_bytes += len(data)

    def plant(self, fault: PlantedFault, *, check: Callable[[Recording], object]) -> None:
        """Makes `finish` note this fault, and run this check after its own."""
        self._fault = fault
        self._checks.append(check)

    def finish(
        self,
        *,
        fault: PlantedFault | None = None,
        stalled: bool = False,
        check: Callable[[Recording], None] = lambda _: None,
    ) -> Recording:
        """`check` sees the recording before it has a manifest, and may raise to reject it."""
        with self._writing():
            files = self._finish_files()
            tree = fingerprint_of(self._streams, self._context.hash)
            try:
                manifest = Manifest(
                    format="ringprint-recording",
                    version=VERSION,
                    context=self._context,
                    sources=self._sources,
                    entries={
                        lane.label: tuple(lanes[lane].entries for lanes in self._streams)
                        for lane in Lane
                    },
                    files=files,
                    fingerprint=tree.root,
                    components=tree.components,
                    replay_of=self.original.fingerprint if self.original else None,
                    aim=self._fault or fault,
                    stalled=stalled,
                )
                encoded = manifest.encode()
                if len(encoded) > MAX_MANIFEST_BYTES:
                    raise ValueError("its manifest would exceed 1 MiB")
            except ValueError as error:
                raise BadInput(f"The run cannot be stored: {canonical.reason(error)}.") from None
            recording = Recording(
                self._path, manifest, encoded, self._attached, self._streams, tree
            )
            for each in (check, *self._checks):
                each(recording)
            if self.teller:
                recording = self._with_story(recording, self.teller(recording).encode())
            partial = self._hidden / f"{MANIFEST}.partial"
            partial.write_bytes(recording.manifest_bytes)
            partial.rename(self._hidden / MANIFEST)
            self._move_into_place()
        for writer in self._writers.values():
            writer.stream.folder = self._place
        return recording

    def _with_story(self, recording: Recording, story: bytes) -> Recording:
        files = {**recording.manifest.files, STORY: StoredFile.of(story)}
        manifest = recording.manifest.model_copy(update={"files": files})
        encoded, attached = manifest.encode(), {**self._attached, STORY: story}
        size = sum(map(len, attached.values()))
        is_too_large = len(story) > MAX_STORY_BYTES or size > MAX_ATTACHED_BYTES
        if is_too_large or len(encoded) > MAX_MANIFEST_BYTES:
            return recording
        (self._hidden / STORY).write_bytes(story)
        return replace(recording, manifest=manifest, manifest_bytes=encoded, attached=attached)

    def _finish_files(self) -> dict[str, StoredFile]:
        files = {name: StoredFile.of(data) for name, data in self._attached.items()}
        for (_, lane), writer in self._writers.items():
            if lane in FED:
                writer.copy_original()
            if stored := writer.finish():
                files[writer.stream.name] = stored
        return files

    def _move_into_place(self) -> None:
        check_destination(self._path, overwrite=self._overwrite)  # again: the run took time
        if not (self._overwrite and self._place.exists()):
            self._hidden.rename(self._place)  # fails if another run has got there first
            return
        replaced = self._hidden.with_suffix(".replaced")
        self._place.rename(replaced)
        try:
            self._hidden.rename(self._place)
        except BaseException:
            replaced.rename(self._place)
            raise
        replaced.rename(self._hidden)  # which goes away, even after a kill

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise NoAnswer(str(cannot_write(f"the recording {self._path}", error))) from None
