"""What the page says of a failure: its story, its races, and what was expected."""

from collections.abc import Iterable

from ringprint.base.text import printable
from ringprint.compare.excerpt import source_line
from ringprint.races import Frame, Race, RacingAccess
from ringprint.recording import Recording
from ringprint.recording.story import StoryFrame, StoryLine, Unmet
from ringprint.report.contrast import contrast
from ringprint.report.page_events import Json
from ringprint.report.picture import has_event, short

_MOST_STEPS = 2000  # the last ones
_MOST_FRAMES = 16
_MOST_CHARACTERS = 4000  # of what was expected, and of what came


def story_data(recording: Recording) -> Json | None:
    if not (story := recording.story) or not story.lines:
        return None
    passing = story.passing
    return {
        "actor": "vCPU" if recording.context.variation else "thread",
        "steps": _steps(recording, story.lines),
        "blocks": [
            {"name": short(each.name), "size": each.size, **_place(each.file, each.line)}
            for each in story.blocks[:_MOST_STEPS]
        ],
        "tried": story.schedules_tried,
        "passing": passing
        and {"description": short(passing.description), "steps": _steps(recording, passing.lines)},
    }


def _steps(recording: Recording, lines: tuple[StoryLine, ...]) -> list[Json]:
    return [
        {
            "number": number,
            "thread": line.thread,
            "text": short(line.action),
            "isDecisive": line.is_preemption or line.is_unusual,
            "isKey": line.is_key,
            "line": line.line,
            "before": key if (key := line.before_event) and has_event(recording, key) else None,
            "conflicts": [at + 1 for at in line.conflicts],
            "stack": _stack(line.stack),
            **{
                name: None if (text := getattr(line, name)) is None else short(text)
                for name in ("file", "source", "operation", "variable", "value", "block")
            },
        }
        for number, line in list(enumerate(lines, 1))[-_MOST_STEPS:]
    ]


def _stack(frames: Iterable[StoryFrame | Frame]) -> list[Json]:
    return [
        {"function": short(each.function or "?"), **_place(each.file, each.line)}
        for each in list(frames)[:_MOST_FRAMES]
    ]


def _place(file: str | None, line: int | None) -> Json:
    return {"file": file and short(file), "line": line}


def unmet_data(unmet: Unmet) -> Json:
    texts = unmet.expected, unmet.actual
    return {
        "name": short(unmet.name),
        "values": [
            printable(text[:_MOST_CHARACTERS], lines=True) + "…" * (len(text) > _MOST_CHARACTERS)
            for text in texts
        ],
        "bytes": contrast(*([text.encode(errors="replace")] for text in texts))
        if unmet.name == "output"
        else None,
    }


def race_data(recording: Recording, race: Race) -> Json:
    name = race.name or race.variable

    def described(access: RacingAccess) -> Json:
        verb = "frees" if access.frees else "writes" if access.write else "reads"
        text = f"calls {access.operation} on" if access.operation else verb
        source = source_line(recording, access.file, access.line)
        return {
            "thread": access.thread,
            "text": short(f"{text} {name}{' atomically' * access.atomic}"),
            "source": source and short(source),
            "stack": _stack(access.stack),
            **_place(access.file, access.line),
        }

    pairs = [race.accesses, *race.also]
    return {"name": short(name), "pairs": [list(map(described, pair)) for pair in pairs]}
