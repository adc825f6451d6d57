"""Finds the data races of a recording, by replaying it with a trace for the detector."""

from dataclasses import dataclass

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.files import PathLike
from ringprint.base.progress import Progress, silent
from ringprint.elf.warnings import warnings_in
from ringprint.engines import engine_of
from ringprint.engines.interface import Observed
from ringprint.races.detector import MARKS, Detector, open_detector
from ringprint.races.report import Race
from ringprint.recording import Recording, load_recording
from ringprint.recording.layout import Window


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
    if not original.symbols.marks.keys() >= set(MARKS):
        raise BadInput(
            f"The program in {original.path} lacks the code that reports its accesses. "
            "Build and record it again, without --runtime."
        )

    # Hooks that run often are rewritten, and give no stacks. Where they raced, the next replay has
    # them give some. None stands for everywhere, which a program that reads its own code needs.
    windows: set[Window] | None = set()
    while True:
        with open_detector(original) as detector:
            observed = _trace(original, detector, windows, progress)
        wanted = detector.wanted_stacks(for_every_pair=not windows)
        if windows is not None and detector.reads_code:
            windows = None
        elif windows is not None and wanted - windows and observed.matches:
            windows = windows | wanted
        else:
            break
    if not observed.matches:
        raise NoAnswer(
            f"The traced replay ended with the fingerprint {observed.fingerprint}, which is not "
            "the recording's, so it was another run. `ringprint replay` says where they part."
        )
    if not detector.threads or detector.wanted_stacks(for_every_pair=False):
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
    original: Recording, detector: Detector, windows: set[Window] | None, progress: Progress
) -> Observed:
    task = "finding where the races are" if windows else "looking for races"

    def on_trace(trace: bytes) -> None:
        detector.feed(trace)
        progress(f"{task}: {detector.accesses:,} accesses")

    progress(task)
    return engine_of(original.context).trace(original, on_trace, windows)
