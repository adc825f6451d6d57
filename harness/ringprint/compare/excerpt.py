"""Events and outcomes in words, with their places in the source."""

from dataclasses import dataclass

from ringprint.compare.divergence import Divergence
from ringprint.recording import Event, Outcome, Recording, Wait
from ringprint.recording.findings import Act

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
    lines = recording.sources.get(file or "", b"").splitlines()
    if line is None or not 0 < line <= len(lines):
        return None
    return lines[line - 1].decode(errors="replace").strip()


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
        line += f" at {outcome.file}:{outcome.line}{thread}"
    return [line, *map(_wait, outcome.waits), *map(_act, outcome.acts)]


def _act(act: Act) -> str:
    where = f" at {act.file}:{act.line}" if act.file else ""
    return f"thread {act.thread} {act.description}{where}"


def _wait(wait: Wait) -> str:
    action = _WAITS.get(wait.operation, f"waits in {wait.operation} on")
    where = f" at {wait.file}:{wait.line}" if wait.file else ""
    held = wait.holder is not None and wait.operation != "join"
    holder = f"; thread {wait.holder} holds it" if held else ""
    return f"thread {wait.thread} {action} {wait.object}{where}{holder}"
