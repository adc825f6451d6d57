"""What every engine is given, and what it has to offer."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self

from ringprint.base.errors import BadInput
from ringprint.base.progress import Progress
from ringprint.compare import Comparison
from ringprint.engines.images import ImageFiles
from ringprint.engines.searching import Searcher, SearchTerms
from ringprint.engines.tape import Deck, Reel, Tape
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording import Bootable, Recording, RecordingWriter
from ringprint.recording.context import NO_INPUT, Context, ImagePart, PlantedFault, Transport
from ringprint.recording.layout import Lane, Window
from ringprint.scenario import Scenario
from ringprint.scenario.perturbation import Perturbation


@dataclass(frozen=True)
class Replay:
    """All that a replay gets of its recording's streams: each CPU's schedule and inputs."""

    feed: Callable[[int, Lane], Iterable[bytes]]
    parallel: bool = False
    fault: PlantedFault | None = None


@dataclass(frozen=True)
class Boot:
    """Everything that one run is made from."""

    kernel: bytes
    program: bytes  # empty for an image
    context: Context
    inputs: bytes = b""  # from outside, such as stdin and files; a replay does not get them
    replay: Replay | None = None
    image: Mapping[ImagePart, bytes] = field(default_factory=dict)
    sources: Mapping[str, bytes] = field(default_factory=dict)  # only to be stored

    @classmethod
    def following(cls, original: Bootable, context: Context, replay: Replay) -> Self:
        binaries = original.kernel, original.program
        return cls(*binaries, context, b"", replay, original.image, original.sources)

    def writer(
        self,
        path: Path,
        scenario: str,
        *,
        overwrite: bool = False,
        original: Bootable | None = None,
    ) -> RecordingWriter:
        parts = self.context, self.kernel, self.program, self.sources, scenario
        return RecordingWriter(
            path, *parts, overwrite=overwrite, original=original, image=self.image
        )


class Run(NamedTuple):
    recording: Recording
    guest_seconds: float


@dataclass(frozen=True)
class Export:
    """A boot as files and a command line, for running QEMU by hand."""

    files: tuple[Path, ...]
    command: tuple[str, ...]
    remarks: tuple[str, ...]  # what to expect of the command, in lines
    warnings: tuple[str, ...] = ()  # of the build


@dataclass(frozen=True)
class Observed:
    """A replay that was watched as it ran."""

    fingerprint: str  # the replay's own
    comparison: Comparison

    @property
    def matches(self) -> bool:
        return self.comparison.verdict == "match"


@dataclass(frozen=True)
class Finding:
    """One line of `doctor`'s."""

    name: str
    status: Literal["passed", "warning", "failed", "not_checked"]
    detail: str  # for a failure, what to do


class Engine(ABC):
    """One way to run. It keeps no state, and engines/choice.py says which run gets which."""

    replays_in_parallel = False  # whether it can also replay with all CPUs running at once

    @abstractmethod
    def prepare(self, scenario: Scenario, image: ImageFiles, progress: Progress) -> Boot:
        """Builds what is still to be built, and refuses the keys that it has no use for."""

    def examine_host(self) -> list[Finding]:
        """What `doctor` is to say of this engine's own needs, which others can do without."""
        return []

    def on_this_host(self, context: Context) -> Context:
        """For a new recording of a boot that was prepared on another."""
        return context.model_copy(update={"qemu": find_qemu().version})

    @abstractmethod
    def replay_context(
        self, recorded: Context, *, parallel: bool, transport: Transport | None
    ) -> Context:
        """The context of a replay here and now. Refuses the options that it has no use for."""

    @abstractmethod
    def run(self, boot: Boot, writer: RecordingWriter, progress: Progress) -> Run:
        """Records or replays into an open writer, and finishes that."""

    @abstractmethod
    def place_fault(self, recording: Recording, perturbation: Perturbation) -> PlantedFault:
        """Where the perturbation strikes in a replay. Raises BadInput if it cannot."""

    @abstractmethod
    def export(self, boot: Boot, folder: Path) -> Export: ...

    @abstractmethod
    def check_trust(self, recording: Bootable, own: Boot | None) -> None:
        """Raises unless a replay that matches may be signed for: its guest could not cheat.

        `own` is what the replayer's own scenario gives, if one was named.
        """

    def narrow(
        self, comparison: Comparison, boot: Boot, original: Recording, progress: Progress
    ) -> Comparison:
        """Places a replay's divergence more exactly than the two recordings can."""
        return comparison

    def advice(self, context: Context) -> str | None:
        """The likely cause of a divergence that nobody planted."""
        return None

    def searcher(self, boot: Boot, terms: SearchTerms) -> Searcher:
        raise cannot("explore")

    def trace(
        self, original: Recording, on_trace: Callable[[bytes], None], windows: set[Window] | None
    ) -> Observed:
        """Replays, and hands over each access and synchronisation as races/ reads them.

        Every access in `windows`, or with None every one at all, comes with its stack.
        """
        raise cannot("races")

    @abstractmethod
    def tape(
        self, original: Recording, process: QemuProcess, deck: Deck | None, progress: Progress
    ) -> Tape | Reel | None:
        """Replays so that it can go back, for as long as `process` lives.

        `deck` is None if this host has none, and so is the result if that leaves only `debug`.
        """

    def debug(self, original: Recording, attach: Callable[[socket.socket], None]) -> Observed:
        """Replays from a paused start, and only forwards. `attach` is handed QEMU's gdb stub."""
        raise NotImplementedError  # only where `tape` can be None

    def time_dumps(self, boot: Boot, progress: Progress) -> float:
        """The seconds that it takes to dump the memories of two finished runs and compare them."""
        raise NotImplementedError  # only a scenario with a [program] can ask for it

    def check_offers(self, command: str) -> None:
        """Refuses explore, races or recheck before any work is done for it."""
        raise cannot(command)


def cannot(command: str) -> BadInput:
    if command == "explore":
        return BadInput(
            "`ringprint explore` cannot search an [image] that embeds the recorder, whose CPUs "
            "run in parallel. Build it without the recorder, or use `ringprint soak`."
        )
    return BadInput(
        f"`ringprint {command}` needs a [program] on ringprint's own kernel, and this is an "
        "[image] or a [command]. Those can be recorded, replayed, explored, debugged, compared, "
        "shown and signed."
    )


def new_context(scenario: Scenario, qemu: str, **own: object) -> Context:
    """What every engine takes from a scenario alike. `own` adds to that, and replaces."""
    machine, record = scenario.machine, scenario.record
    common = {
        "name": scenario.name,
        "args": (),
        "stdin": NO_INPUT,
        "files": (),
        "cflags": (),
        "cpus": machine.cpus,
        "memory": machine.memory,
        "ring": machine.ring,
        "order": None,
        "scheduler": None,
        "seed": record.seed,
        "epoch_ns": record.epoch_ns(),
        "entropy": None,
        "timeout_ms": round(record.timeout * 1000),
        "hash": record.hash,
        "guest_hash": record.guest_hash,
        "transport": record.transport,
        "toolchain": "",
        "qemu": qemu,
    }
    return Context.model_validate(common | own)


def refuse_keys(scenario: Scenario, subject: str, reasons: Mapping[str, str]) -> None:
    """Raises BadInput if the scenario sets one of these keys, which `subject` has no use for."""
    for key in filter(scenario.sets, reasons):
        raise BadInput(
            f"{scenario.path}: {key} does not apply to {subject}: {reasons[key]}. Remove it."
        )
