"""manifest.json: what a recording holds, with a hash of every other file."""

import re
from abc import abstractmethod
from typing import Annotated, Literal, Self

from blake3 import blake3
from pydantic import Field, model_validator

from ringprint.base import canonical
from ringprint.recording.contents import ENTROPY_BYTES, MAX_CHECKPOINTS, MAX_LOG_BYTES
from ringprint.recording.context import Context, Digest, ImagePart, PlantedFault, Record
from ringprint.recording.layout import COMPONENTS, FED, REGISTERS, Lane

VERSION = 1
MANIFEST, KIT_MANIFEST = "manifest.json", "kit.json"
KERNEL, PROGRAM, SCENARIO = "kernel.elf", "program.elf", "scenario.toml"
STORY = "story.json"
SOURCES, STREAMS, RECEIPTS = "sources", "streams", "receipts"

MAX_MANIFEST_BYTES = 1 << 20
MAX_ATTACHED_BYTES = 256 << 20  # everything but the streams, together
MAX_SOURCES = 2048
_OF_THE_MACHINE = (Lane.MEMORY, Lane.IO, *FED)  # with checkpoints

Count = Annotated[int, Field(ge=0, le=1 << 40, strict=True)]


def stream_file(cpu: int, lane: Lane) -> str:
    return f"{STREAMS}/{lane.label}.{cpu}"


def image_file(part: ImagePart) -> str:
    return f"image.{part}"


def binary_files(context: Context) -> list[str]:
    """What boots: ringprint's kernel and a program, or the files of an image."""
    return list(map(image_file, context.image.parts)) if context.image else [KERNEL, PROGRAM]


def source_file(number: int, name: str) -> str:
    """Where a source is kept. Its own name, which may be any path, only decorates this one."""
    return f"{SOURCES}/{number}-" + re.sub(r"[^A-Za-z0-9._-]", "_", name.rpartition("/")[2][-64:])


class StoredFile(Record):
    size: Count
    blake3: Digest

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(size=len(data), blake3=blake3(data).hexdigest())


class Listing(Record):
    """What the manifests of a recording and of a kit have in common."""

    version: int
    context: Context
    entries: dict[str, tuple[Count, ...]]  # by lane, then CPU
    files: dict[str, StoredFile]

    @abstractmethod
    def attached(self) -> list[str]:
        """The files that are not streams."""

    @model_validator(mode="after")
    def _lists_its_files(self) -> Self:
        cpus = self.context.cpus
        if set(self.entries) != {lane.label for lane in Lane}:
            raise ValueError("entries does not list the nine lanes")
        if any(len(counts) != cpus for counts in self.entries.values()):
            raise ValueError("entries does not have a count for each CPU")
        streams = {
            stream_file(cpu, lane)
            for lane in Lane
            for cpu in range(cpus)
            if self.entries[lane.label][cpu]
        }
        if set(self.files) != streams.union(self.attached()):
            raise ValueError("files does not list exactly the files of this recording")
        if sum(self.files[name].size for name in self.attached()) > MAX_ATTACHED_BYTES:
            raise ValueError(f"what boots and its sources exceed {MAX_ATTACHED_BYTES >> 20} MiB")
        if self.context.contents.has_checkpoints:
            self._check_machine()
        return self

    def _check_machine(self) -> None:
        counts = {lane: self.entries[lane.label] for lane in Lane}
        if any(any(counts[lane]) for lane in self.context.contents.absent):
            raise ValueError("it has entries that an unmodified image cannot have")
        if any(any(counts[lane][1:]) for lane in _OF_THE_MACHINE):
            raise ValueError("it has entries of the whole machine on another CPU than 0")
        stops, taken = (counts[lane][0] for lane in FED)
        if self.context.contents.has_slices:
            if (stops, taken) != (1, ENTROPY_BYTES if self.context.command else 0):
                raise ValueError("its schedule and inputs are not those of an interleaved run")
        elif not 0 < stops <= MAX_CHECKPOINTS or taken > MAX_LOG_BYTES:
            raise ValueError(
                f"an image has 1 to {MAX_CHECKPOINTS} checkpoints, "
                f"and at most {MAX_LOG_BYTES >> 30} GiB of log"
            )


class Manifest(Listing):
    format: Literal["ringprint-recording"]
    sources: tuple[str, ...] = Field(max_length=MAX_SOURCES)  # as the program's DWARF names them
    fingerprint: Digest
    components: dict[str, Digest | None]  # None for one that the run cannot have
    replay_of: Digest | None  # the fingerprint of the recording whose schedule this run followed
    fault: PlantedFault | None = Field(alias="aim")
    stalled: bool

    def attached(self) -> list[str]:
        sources = [source_file(number, name) for number, name in enumerate(self.sources)]
        return [*binary_files(self.context), SCENARIO, *sources, *({STORY} & set(self.files))]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if set(self.components) != {lane.label for lane in COMPONENTS}:
            raise ValueError("components does not list the seven components")
        if self.context.contents.has_checkpoints:
            self._check_checkpoints()
        return self

    def _check_checkpoints(self) -> None:
        by_cpu = self.entries[Lane.REGISTERS.label]
        reached, stops = by_cpu[0], self.entries[Lane.SCHEDULE.label][0]
        if self.context.contents.has_slices:
            if set(by_cpu) != {reached} or not 0 < reached <= MAX_CHECKPOINTS:
                raise ValueError(f"its vCPUs do not share 1 to {MAX_CHECKPOINTS} checkpoints")
            if self.stalled:
                raise ValueError("an interleaved run never stalls")
        elif reached > stops or self.stalled == (reached == stops):
            raise ValueError("its checkpoints are not those of its schedule")
        if fault := self.fault:
            cpus = self.context.cpus
            is_memory = fault.kind == "memory" and fault.address < self.context.memory
            is_register = fault.kind == "registers" and 2 <= fault.address < len(REGISTERS)
            if not ((is_memory and fault.value < 256) or is_register) or fault.cpu >= cpus:
                raise ValueError("its perturbation is none that an unmodified image takes")

    def encode(self) -> bytes:
        return canonical.seal(self)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return canonical.unseal(cls, data, VERSION)
