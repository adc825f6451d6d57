"""What a run came to. All of it is derived from the hashed streams, so none of it is stored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ringprint.recording.checkpoints import checkpoint_count
from ringprint.recording.layout import CONSOLE, STDERR, STDOUT, Lane
from ringprint.recording.machine_outcome import outcome_of_machine
from ringprint.recording.outcome import Outcome, outcome_of_events

if TYPE_CHECKING:
    from ringprint.recording.recording import Recording

OUTPUT_BYTES = 64 << 10
_END_BYTES = 8 << 10


@dataclass(frozen=True)
class Summary:
    events: int  # or its checkpoints, if it holds nothing else
    checkpoints: int
    lock_events: int
    handoffs: int
    outcome: Outcome
    output: str  # the first 64 KiB
    stderr: str
    console: str  # what a command's kernel printed
    output_end: str = ""  # of what an image or a command wrote after `output`, the last 8 KiB


def summarise(recording: Recording) -> Summary:
    def text(channel: int) -> str:
        return recording.start_of_output(OUTPUT_BYTES, channel).decode(errors="replace")

    locks = [lanes[Lane.LOCK] for lanes in recording.streams]
    has_checkpoints = recording.context.contents.has_checkpoints
    return Summary(
        events=recording.total_events,
        checkpoints=checkpoint_count(recording) if has_checkpoints else 0,
        lock_events=sum(stream.lock_events for stream in locks),
        handoffs=sum(stream.handoffs for stream in locks),
        outcome=(outcome_of_machine if has_checkpoints else outcome_of_events)(recording),
        output=text(STDOUT),
        stderr=text(STDERR),
        console=text(CONSOLE) if recording.context.command else "",
        output_end=_end_of_output(recording) if has_checkpoints else "",
    )


def _end_of_output(recording: Recording) -> str:
    size, end = 0, b""
    for piece in recording.output():
        size, end = size + len(piece), (end + piece)[-_END_BYTES:]
    return end[OUTPUT_BYTES - size :].decode(errors="replace") if size > OUTPUT_BYTES else ""
