"""One recording or one replay, on whichever engine, and what it came to."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ringprint.base.errors import BadInput
from ringprint.base.progress import Progress, silent
from ringprint.compare import Comparison, Divergence, compare
from ringprint.compare.excerpt import Excerpt, excerpt
from ringprint.elf.warnings import warnings_in
from ringprint.engines.choice import engine_of
from ringprint.engines.interface import Boot, Replay, Run
from ringprint.recording import Outcome, Recording, RecordingWriter
from ringprint.recording.context import Context, PlantedFault, Transport
from ringprint.recording.kit import Kit
from ringprint.recording.story import Story
from ringprint.scenario import Scenario

if TYPE_CHECKING:
    from ringprint.evidence import Receipt

_UNSEEN = (
    "A race through assembly whose accesses ringprint cannot see makes a replay diverge. "
    "The build warned:"
)


@dataclass(frozen=True)
class Execution:
    """What one run of a program came to. It can stand for the path of its recording."""

    path: Path | None  # None for a replay that was not kept
    context: Context
    fingerprint: str
    state: str | None  # None, as in `components`, where an unmodified image has none
    components: dict[str, str | None]
    events: int
    checkpoints: int
    lock_events: int
    handoffs: int
    outcome: Outcome
    output: str  # the first 64 KiB
    stderr: str
    console: str
    guest_seconds: float
    note: str | None = None  # why it ran under another run-time than the current one
    warnings: tuple[str, ...] = ()  # of the build: assembly that may touch memory unseen
    output_end: str = ""  # of what an image or a command wrote after `output`, the last 8 KiB

    @classmethod
    def of(cls, recording: Recording, guest_seconds: float, note: str | None = None) -> Self:
        return cls(
            path=recording.path,
            context=recording.context,
            fingerprint=recording.fingerprint,
            state=recording.state,
            components=recording.components,
            guest_seconds=guest_seconds,
            note=note,
            warnings=warnings_in(recording.program),
            **vars(recording.summary),
        )

    def __fspath__(self) -> str:
        if self.path is None:
            raise BadInput("This run's recording was not kept. Give an output folder to keep it.")
        return os.fspath(self.path)


@dataclass(frozen=True)
class Replayed:
    execution: Execution  # the replay's own
    comparison: Comparison
    fault: PlantedFault | None  # where the perturbation struck
    excerpt: Excerpt | None  # the first divergence in words
    receipt: "Receipt | None" = None  # the replayer's

    @property
    def verdict(self) -> str:
        return self.comparison.verdict

    @property
    def differs(self) -> tuple[str, ...]:
        return self.comparison.differs

    @property
    def first_divergence(self) -> Divergence | None:
        return self.comparison.first_divergence

    @property
    def advice(self) -> str | None:
        context, warnings = self.execution.context, self.execution.warnings
        if self.verdict != "diverged" or self.fault:
            return None
        unseen = f"{_UNSEEN} {'; '.join(warnings)}." if warnings else None
        return " ".join(filter(None, [engine_of(context).advice(context), unseen])) or None


def record(
    boot: Boot,
    scenario: Scenario,
    path: Path,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    teller: Callable[[Recording], Story] | None = None,
) -> Run:
    """A failure leaves no recording. `teller` makes the story that is stored with it."""
    writer = boot.writer(path, scenario.to_toml(), overwrite=overwrite)
    writer.teller = teller
    return _execute(boot, writer, progress)


def replay(
    original: Recording,
    path: Path,
    *,
    fault: PlantedFault | None = None,
    parallel: bool = False,
    transport: Transport | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    on_match: "Callable[[Recording], Receipt] | None" = None,
) -> Replayed:
    """Keeps the replay as a recording at `path`. `on_match` is given that, to sign for it."""
    engine = engine_of(original.context)
    context = engine.replay_context(original.context, parallel=parallel, transport=transport)
    boot = Boot.following(original, context, Replay(original.chunks, parallel, fault))
    writer = boot.writer(path, original.scenario, overwrite=overwrite, original=original)
    if fault:
        # Whatever the engine does, the replay bears its fault, and is kept only if that shows.
        writer.plant(fault, check=partial(compare, original))
    run = _execute(boot, writer, progress)
    comparison = engine.narrow(compare(original, run.recording), boot, original, progress)
    receipt = on_match(run.recording) if on_match and comparison.verdict == "match" else None
    words = excerpt(original, comparison.first_divergence)
    return Replayed(Execution.of(*run), comparison, fault, words, receipt)


def replay_blind(
    kit: Kit, path: Path, *, parallel: bool, transport: Transport | None, progress: Progress
) -> Run:
    """There is nothing to compare it with."""
    context = engine_of(kit.context).replay_context(
        kit.context, parallel=parallel, transport=transport
    )
    boot = Boot.following(kit, context, Replay(kit.chunks, parallel))
    return _execute(boot, boot.writer(path, "", original=kit), progress)


def _execute(boot: Boot, writer: RecordingWriter, progress: Progress) -> Run:
    doing = f"{'replaying' if boot.replay else 'recording'} {boot.context.name}"
    progress(doing)
    with writer:
        return engine_of(boot.context).run(boot, writer, lambda line: progress(f"{doing}: {line}"))
