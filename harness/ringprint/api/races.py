"""Finds the data races of a recording, by replaying it with a trace for the detector."""

from dataclasses import dataclass

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.files import PathLike
from ringprint.base.progress import Progress, silent
from ringprint.elf.symbols import Names
from ringprint.elf.warnings import warnings_in
from ringprint.engines import engine_of
from ringprint.races.detector import Detector
from ringprint.races.report import Race
from ringprint.recording import Recording, load_recording

_MARKS = {"__rp_data_start", "__rp_data_end", "__rp_bss_start"}


@dataclass(frozen=True)
class Races:
    races: tuple[Race, ...]  # in the order in which the replay met them
    accesses: int  # that were checked, which leaves out most repeats
    threads: int
    fingerprint: str  # of the traced replay and of the recording
    warnings: tuple[str, ...] = ()  # of the build: where accesses may have gone unchecked


def find_races(recording: Recording | PathLike, *, progress: Progress = silent) -> Races:
    """The data races of the recorded run. Raises NoAnswer unless the traced replay matches it."""
    original = load_recording(recording, progress=progress)
    engine = engine_of(original.context)
    engine.check_offers("races")
    if original.context.order != "memory":
        raise BadInput(
            f"{original.path} was recorded with order {original.context.order}, which does not "
            'see loads and stores. Record it again with --order memory (order = "memory").'
        )
    names = Names(original.program)
    if not names.marks.keys() >= _MARKS:
        raise BadInput(f"The program in {original.path} cannot be traced. Record it again.")
    detector = Detector(names)

    def on_trace(trace: bytes) -> None:
        detector.feed(trace)
        progress(f"looking for races: {detector.accesses:,} accesses")

    progress("looking for races")
    observed = engine.trace(original, on_trace)
    if not observed.matches:
        raise NoAnswer(
            f"The traced replay ended with the fingerprint {observed.fingerprint}, which is not "
            "the recording's, so it was another run. `ringprint replay` says where they part."
        )
    if not detector.threads:
        raise NoAnswer(f"The kernel in {original.path} sent no trace. Record the program again.")
    return Races(
        detector.report.races,
        detector.accesses,
        detector.threads,
        observed.fingerprint,
        warnings_in(original.program),
    )
