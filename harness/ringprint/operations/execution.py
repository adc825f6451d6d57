"""One boot, written to a recording and held against what the guest itself says of it."""

import heapq
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.progress import Progress
from ringprint.engines.rings.boot import Boot
from ringprint.engines.rings.session import Ending, run_guest
from ringprint.recording import Outcome, Recording, RecordingWriter
from ringprint.recording.context import Context
from ringprint.recording.layout import KINDS, STDERR, STDOUT, Entries, Lane


@dataclass(frozen=True)
class Execution:
    """What one run of a program came to. It can stand for the path of its recording."""

    path: Path | None  # None for a replay that was not kept
    context: Context
    fingerprint: str
    state: str | None  # None, as in `components`, where an unmodified image has none
    components: dict[str, str | None]
    events: int
    lock_events: int
    handoffs: int
    outcome: Outcome
    output: str  # the first 64 KiB
    stderr: str
    guest_seconds: float

    @classmethod
    def of(cls, recording: Recording, guest_seconds: float) -> Self:
        return cls(
            path=recording.path,
            context=recording.context,
            fingerprint=recording.fingerprint,
            state=recording.state,
            components=recording.components,
            guest_seconds=guest_seconds,
            **vars(recording.summary),
        )

    def __fspath__(self) -> str:
        if self.path is None:
            raise BadInput("This run's recording was not kept. Give an output folder to keep it.")
        return os.fspath(self.path)


def writer_for(
    boot: Boot,
    path: Path,
    sources: Mapping[str, bytes],
    scenario: str,
    *,
    overwrite: bool = False,
    original: Recording | None = None,
) -> RecordingWriter:
    parts = boot.context, boot.kernel, boot.program, sources, scenario
    return RecordingWriter(path, *parts, overwrite=overwrite, original=original, image=boot.image)


def execute(boot: Boot, writer: RecordingWriter, progress: Progress) -> tuple[Recording, float]:
    """Returns the recording and the guest's seconds. A failure leaves no recording."""
    if boot.context.route == "unmodified":
        from ringprint.engines.qemu_log import engine as unmodified  # qemu.qmp is slow to import

        return unmodified.execute(boot, writer, progress)
    doing = f"{'replaying' if boot.replay else 'recording'} {boot.context.name}"
    aim = boot.replay.aim if boot.replay else None

    def sink(cpu: int, lane: Lane, data: bytes) -> None:
        writer.append(cpu, lane, data)
        if lane == Lane.EVENT:
            progress(f"{doing}: {writer.events:,} events")

    progress(doing)
    with writer:
        ending = run_guest(boot, sink)
        if aim and not ending.perturbed:
            planter = " An image's kernel has to plant it itself." if boot.context.image else ""
            raise BadInput(
                f"The perturbation {aim.kind} never took effect at event {aim.cpu}:{aim.event}, "
                "so the replay says nothing about it. Choose another index, and check that the "
                f"recording matches without a perturbation.{planter}"
            )

        def check(recording: Recording) -> None:
            _check_state(recording, ending)
            if boot.replay is None and boot.context.image:
                _check_port(recording)
            elif boot.replay is None:
                _check_console(recording, ending)

        return writer.finish(aim=aim, stalled=ending.stalled, check=check), ending.guest_seconds


def _check_state(recording: Recording, ending: Ending) -> None:
    in_guest = ending.state.hex() if ending.state else None
    if recording.context.guest_hash and in_guest != recording.state:
        raise NoAnswer(
            f"The guest hashed its state to {in_guest}, and the harness to {recording.state}. "
            "Events changed on their way out of the guest: try another --transport."
        )


def _check_port(recording: Recording) -> None:
    """Finds, while its author is at hand, what a kernel's port of the recorder leaves out."""
    for cpu, lanes in enumerate(recording.streams):
        events = lanes[Lane.EVENT].entries
        of_kinds = sum(lanes[lane].entries for lane in KINDS)
        if lanes[Lane.REGISTERS].entries != events or of_kinds < events:
            raise NoAnswer(
                f"CPU {cpu} logged events that lack entries. After each rp_event, append one "
                "registers entry, and one in the lane of the event's kind."
            )
    if recording.summary.outcome.kind == "stalled":
        raise NoAnswer("The kernel finished with no outcome. Log one before rp_finish.")


def _check_console(recording: Recording, ending: Ending) -> None:
    """What left through the device has to be what the io streams say that the program wrote."""

    def written(cpu: int) -> Iterator[Entries]:
        for frame in recording.streams[cpu][Lane.IO].frames():
            yield frame[(frame["channel"] == STDOUT) | (frame["channel"] == STDERR)]

    def pieces(cpu: int) -> Iterator[tuple[int, Any]]:
        for rows in written(cpu):
            yield from zip(recording.lamports(cpu, rows["event"]), rows, strict=True)

    cpus = range(recording.context.cpus)
    size = sum(int(rows["size"].sum()) for cpu in cpus for rows in written(cpu))
    start = bytearray()
    for _, row in heapq.merge(*map(pieces, cpus), key=lambda piece: piece[0]):
        if len(start) >= len(ending.console):
            break
        start += row["data"].tobytes()[: row["size"]]
    if size != ending.console_size or not start.startswith(ending.console):
        raise NoAnswer(
            f"The guest's console gave {ending.console_size} bytes that are not the {size} in its "
            "events. Check that the folder for temporary files has room, and record again."
        )
