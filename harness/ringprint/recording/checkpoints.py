"""The checkpoints of an unmodified image's recording, which are its events."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ringprint.recording.contents import ZERO_DIGEST, program_counter
from ringprint.recording.layout import Entries, Lane

if TYPE_CHECKING:
    from ringprint.recording.recording import Recording


@dataclass(frozen=True)
class Checkpoint:
    id: int
    instructions: int  # executed before it
    pc: str
    symbol: str | None
    changed_pages: int  # since the one before
    output_bytes: int


def checkpoint_count(recording: Recording) -> int:
    return recording.streams[0][Lane.REGISTERS].entries


def cpu_state(recording: Recording, number: int) -> Any:
    return recording.streams[0][Lane.REGISTERS].rows(number, number + 1)[0]


def changed_pages(recording: Recording, number: int) -> dict[int, bytes]:
    """The digests of the pages that are not as they were at the checkpoint before."""
    rows = recording.streams[0][Lane.MEMORY].of_events(number, number + 1)
    return {page: digest for _, page, digest in rows.tolist()}


def pages_at(recording: Recording, number: int) -> dict[int, bytes]:
    """The digests of all pages that are not zero, with the latest to change last."""
    pages: dict[int, bytes] = {}
    for frame in recording.streams[0][Lane.MEMORY].frames():
        for _, page, digest in frame[frame["event"] <= number].tolist():
            pages.pop(page, None)
            if digest != ZERO_DIGEST:
                pages[page] = digest
    return pages


def output_before(recording: Recording, number: int) -> bytes:
    """What left the serial port since the checkpoint before."""
    return _text(recording.streams[0][Lane.IO].of_events(number, number + 1))


def serial_output(recording: Recording) -> Generator[bytes, None, bool]:
    """Up to the end of the marker, since how much follows it varies. Returns whether it came."""
    image = recording.context.image
    marker, before = image.end_marker if image else None, b""
    for frame in recording.streams[0][Lane.IO].frames():
        text = _text(frame)
        if marker and (at := (before + text).find(marker)) >= 0:
            yield text[: at + len(marker) - len(before)]
            return True
        yield text
        before = (before + text)[-len(marker) :] if marker else b""
    return False


def has_marker(recording: Recording) -> bool:
    output = serial_output(recording)
    try:
        while True:
            next(output)
    except StopIteration as end:
        return bool(end.value)


def read_checkpoint(recording: Recording, number: int) -> Checkpoint:
    state = cpu_state(recording, number)
    pc = program_counter(state)
    return Checkpoint(
        id=number,
        instructions=int(state["instructions"]),
        pc=f"{pc:#x}",
        symbol=recording.kernel_symbols.name(pc),
        changed_pages=len(changed_pages(recording, number)),
        output_bytes=len(output_before(recording, number)),
    )


def _text(rows: Entries) -> bytes:
    return b"".join(data.tobytes()[:size] for _, _, size, data in rows.tolist())
