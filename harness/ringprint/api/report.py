"""Checks what is asked for, draws it in one of the formats, and writes the file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.base.files import (
    PathLike,
    make_folder,
    write_file,
)
from ringprint.base.progress import Progress, silent
from ringprint.compare import Comparison, compare
from ringprint.compare.expectations import Check
from ringprint.races import Race
from ringprint.recording import Event, Recording, load_recording
from ringprint.recording.destinations import check_file_destination
from ringprint.recording.story import Unmet
from ringprint.report import dot, page, perfetto
from ringprint.report.picture import Subject, draw

MAX_CHOSEN = 8
# Each format's renderer, and the most events that it shows one by one.
FORMATS = {
    "html": (page.render, 400_000),
    "perfetto": (perfetto.render, 100_000),
    "dot": (dot.render, 1_000),
}
MAX_PAGE_BYTES = 10_000_000
_SUFFIXES = {
    ".dot": "dot",
    ".gv": "dot",
    ".pb": "perfetto",
    ".perfetto": "perfetto",
    ".perfetto-trace": "perfetto",
    ".pftrace": "perfetto",
}


@dataclass(frozen=True)
class Report:
    path: Path
    format: str
    size: int  # in bytes
    events: int  # of both recordings together
    detailed: int  # how many of them it shows one by one
    comparison: Comparison | None  # None for one recording


def write_report(
    first: Recording | PathLike,
    second: Recording | PathLike | None = None,
    *,
    output: PathLike,
    format: str | None = None,
    events: Iterable[str] = (),
    remarks: Iterable[str] = (),
    checks: Iterable[Check] = (),
    races: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Report:
    """Draws a run, or two side by side, as html, perfetto or dot.

    Without `format`, the suffix of `output` decides. A long run keeps its detail around each of
    `events`, which are written CPU:ID. A page shows `remarks` under its verdict, and fails the
    first run if one of its `checks` of [expect] did. `races` replays that run to list its races.
    """
    path = Path(output)
    format = _SUFFIXES.get(path.suffix.lower(), "html") if format is None else format
    if format not in FORMATS:
        raise BadInput(f"There is no format {format!r}. Choose one of {', '.join(FORMATS)}.")
    names = list(events)
    if len(names) > MAX_CHOSEN:
        raise BadInput(f"A report keeps detail around at most {MAX_CHOSEN} events. Name fewer.")
    if races and format != "html":
        raise BadInput(f"Only a page lists races, and {format} cannot. Write a file named *.html.")
    check_file_destination(path, overwrite=force)
    given = [first] if second is None else [first, second]
    recordings = [load_recording(each, progress=progress) for each in given]
    comparison = None if second is None else compare(*recordings)
    chosen = [_find(recordings, name) for name in names]
    story = recordings[0].story
    unmet = [Unmet(each.name, each.expected, each.actual) for each in checks if not each.passed]
    unmet = unmet or list(story.unmet if story else ())
    found = _races(recordings[0], progress) if races else None
    subject = Subject(recordings, comparison, chosen, list(remarks), unmet, found)
    if format != "html" and not subject.events:
        raise BadInput(
            f"{recordings[0].path} has no events, so there is nothing to draw as {format}. "
            "--format html shows its fingerprint and output."
        )

    make_folder(path.parent)
    progress(f"drawing {path}")
    render, budget = FORMATS[format]
    is_page = format == "html"
    while True:
        data = render(picture := draw(subject, budget, with_links=is_page))
        if not is_page or len(data) <= MAX_PAGE_BYTES or budget <= 1:
            break
        budget = max(min(budget, picture.detailed) * MAX_PAGE_BYTES // len(data) * 3 // 4, 1)
    write_file(path, data, overwrite=force)
    return Report(path, format, len(data), subject.events, picture.detailed, comparison)


def _races(recording: Recording, progress: Progress) -> Sequence[Race]:
    from ringprint.api.races import find_races  # no other report needs an engine

    return find_races(recording, progress=progress).races


def _find(recordings: Sequence[Recording], name: str) -> Event:
    """From the first recording that has it."""
    try:
        return recordings[0].find_event(name)
    except BadInput:
        if len(recordings) == 1:
            raise
        return recordings[1].find_event(name)
