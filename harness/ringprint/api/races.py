"""Finds the data races of a recording, by replaying it with a trace for the detector."""

from dataclasses import dataclass

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.files import PathLike
from ringprint.base.progress import Progress, silent
from ringprint.elf.symbols import Names
from ringprint.elf.warnings import warnings_in
from ringprint.engines import engine_of
from ringprint.engines.interface import Observed
from ringprint.races.detector import MARKS, Detector, open_detector
from ringprint.races.report import Race
from ringprint.recording import Recording, load_recording


@dataclass(frozen=True)
class Races:
    races: tuple[Race, ...]  # in the order in which the replay met them
    accesses: int  # that were checked
    threads: int
    fingerprint: str  # of the traced replay and of the recording
    warnings: tuple[str, ...] = ()  # of the build: where accesses may have gone unchecked


def find_races(recording: Recording | PathLike, *, progress: Progress = silent) -> Races:
    """The data races of the recorded run. Raises NoAnswer unless the traced replay matches it."""
    original = load_recording(recording, progress=progress)
    engine_of(original.context).check_offers("races")
    if original.context.order != "memory":
        raise BadInput(
            f"{original.path} was recorded with order {original.context.order}, which does not "
            'see loads and stores. Record it again with --order memory (order = "memory").'
        )
    names = Names(original.program)
    if not names.marks.keys() >= set(MARKS):
        raise BadInput(f"The program in {original.path} cannot be traced. Record it again.")

    # Hooks that run often are rewritten, and give no stacks. If one of them races, the next replay
    # leaves it as it is. None stands for all, which a program that reads its own code needs.
    slow_hooks: set[int] | None = set()
    while True:
        with open_detector(names) as detector:
            observed = _trace(original, detector, slow_hooks, progress)
        if slow_hooks is not None and detector.reads_code:
            slow_hooks = None
        elif slow_hooks is not None and detector.quick_hooks - slow_hooks and observed.matches:
            slow_hooks = slow_hooks | detector.quick_hooks
        else:
            break
    if not observed.matches:
        raise NoAnswer(
            f"The traced replay ended with the fingerprint {observed.fingerprint}, which is not "
            "the recording's, so it was another run. `ringprint replay` says where they part."
        )
    if not detector.threads or detector.quick_hooks:
        raise NoAnswer(
            f"The kernel in {original.path} sent no whole trace. Record the program again."
        )
    return Races(
        detector.report.races,
        detector.accesses,
        detector.threads,
        observed.fingerprint,
        warnings_in(original.program),
    )


def _trace(
    original: Recording, detector: Detector, slow_hooks: set[int] | None, progress: Progress
) -> Observed:
    task = "finding where the races are" if slow_hooks else "looking for races"

    def on_trace(trace: bytes) -> None:
        detector.feed(trace)
        progress(f"{task}: {detector.accesses:,} accesses")

    progress(task)
    return engine_of(original.context).trace(original, on_trace, slow_hooks)
