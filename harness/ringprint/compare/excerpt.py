"""Events and outcomes in words, with their places in the source."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ringprint.compare.divergence import Divergence
from ringprint.recording import Event, Outcome, Recording, Wait
from ringprint.recording.findings import Act
from ringprint.recording.holds import Hold

_MOST_HOLDS = 8
_WAITS = {
    "lock": "waits to lock",
    "read_lock": "waits to read-lock",
    "wait": "waits on the condition",
    "sem_wait": "waits on the semaphore",
    "barrier": "waits at the barrier",
    "join": "waits to join",
}


@dataclass(frozen=True)
class EventLine:
    cpu: int
    id: int
    lamport: int
    vector: tuple[int, ...]
    thread: int | None
    kind: str
    name: str
    description: str
    file: str | None
    line: int | None


@dataclass(frozen=True)
class Excerpt:
    """The surroundings of a first divergence."""

    source: str | None  # the text of its line
    before: tuple[EventLine, ...]
    recorded: EventLine | None
    replayed: EventLine | None


def event_line(recording: Recording, event: Event) -> EventLine:
    return EventLine(
        event.cpu,
        event.id,
        event.lamport,
        event.vector,
        event.thread,
        event.kind,
        event.name,
        event.describe(recording.symbols),
        *recording.symbols.place(event.pc),
    )


def source_line(recording: Recording, file: str | None, line: int | None) -> str | None:
    return recording.namer.source(file, line)


def excerpt(
    recorded: Recording, divergence: Divergence | None, replayed: Recording | None = None
) -> Excerpt | None:
    """`replayed` is needed only if it may be of another program."""
    if divergence is None:
        return None
    old, new = divergence.recorded_event, divergence.replayed_event
    other = replayed or recorded
    return Excerpt(
        source=source_line(
            other if new and not old else recorded, divergence.file, divergence.line
        ),
        before=tuple(event_line(recorded, event) for event in divergence.before),
        recorded=event_line(recorded, old) if old else None,
        replayed=event_line(other, new) if new else None,
    )


def outcome_lines(outcome: Outcome) -> list[str]:
    """How a run ended and then who waits where in a deadlock, or who did what in a finding."""
    line = outcome.description
    if outcome.file and not outcome.waits:
        thread = "" if outcome.thread is None else f", in thread {outcome.thread}"
        line += f" at {_from_here(outcome.file)}:{outcome.line}{thread}"
    waits = (_wait(wait, outcome.holds) for wait in outcome.waits)
    return [line, *waits, *_other_holds(outcome), *map(_act, outcome.acts)]


def _from_here(file: str) -> str:
    """A command's sources are known by their whole paths."""
    with suppress(OSError):
        return file.removeprefix(f"{Path.cwd()}/")
    return file


def _act(act: Act) -> str:
    return f"thread {act.thread} {act.description}{_at(act)}"


def _wait(wait: Wait, holds: Sequence[Hold]) -> str:
    action = _WAITS.get(wait.operation, f"waits in {wait.operation} on")
    holders = [_holder(each) for each in holds if each.address == wait.address][:_MOST_HOLDS]
    if not holders and wait.holder is not None and wait.operation != "join":
        holders = [f"thread {wait.holder} holds it"]
    return "; ".join([f"thread {wait.thread} {action} {wait.name}{_at(wait)}", *holders])


def _holder(hold: Hold, name: str = "it") -> str:
    where = f", taken{_at(hold)}" if hold.file else ""
    return f"thread {hold.thread} holds {name}{' for reading' * hold.is_shared}{where}"


def _other_holds(outcome: Outcome) -> list[str]:
    """Those that no thread waits for."""
    awaited = {wait.address for wait in outcome.waits}
    lines = [_holder(each, each.name) for each in outcome.holds if each.address not in awaited]
    more = len(lines) - _MOST_HOLDS
    return lines[:_MOST_HOLDS] + [f"and {more:,} more are held, which --json lists"] * (more > 0)


def _at(what: Act | Hold | Wait) -> str:
    return f" at {what.file}:{what.line}" if what.file else ""
