"""The checkpoints of a recording: the whole machine, as it was now and then."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ringprint.recording.contents import ZERO_DIGEST, program_counter
from ringprint.recording.layout import STDOUT, STOPPED, Entries, Lane

if TYPE_CHECKING:
    from ringprint.recording.recording import Recording
    from ringprint.recording.stream import Stream


@dataclass(frozen=True)
class Checkpoint:
    id: int
    instructions: int  # executed before it
    pc: str
    symbol: str | None
    changed_pages: int  # since the one before
    output_bytes: int
    cpu: int = 0  # the one that was running, whose `pc` it is


def checkpoint_count(recording: Recording) -> int:
    return recording.streams[0][Lane.REGISTERS].entries


def cpu_state(recording: Recording, number: int, cpu: int | None = None) -> Any:
    """By default of the vCPU that was running."""
    lanes = recording.streams[running_cpu(recording, number) if cpu is None else cpu]
    return lanes[Lane.REGISTERS].rows(number, number + 1)[0]


def running_cpu(recording: Recording, number: int) -> int:
    """The one whose slice began last before a checkpoint."""
    if not recording.context.contents.has_slices:
        return 0
    now = int(cpu_state(recording, number, 0)["instructions"])

    def last_start(cpu: int) -> int:
        slices = recording.streams[cpu][Lane.CONTEXT]
        before = _entries_before(slices, now)
        return int(slices.rows(before - 1, before)["instructions"][0]) if before else -1

    return max(range(recording.context.cpus), key=last_start)


def event_after(recording: Recording, cpu: int, instructions: int) -> tuple[int, int] | None:
    """A vCPU's first that is still to come, when it is running at this count."""
    ids = []
    for lane, count in ((Lane.SYSCALL, instructions), (Lane.CONTEXT, instructions + 1)):
        stream = recording.streams[cpu][lane]
        if (at := _entries_before(stream, count)) < stream.entries:
            ids.append(int(stream.rows(at, at + 1)["event"][0]))
    return (cpu, min(ids)) if ids else None


def _entries_before(stream: Stream, instructions: int) -> int:
    def count(at: int) -> int:
        return int(stream.rows(at, at + 1)["instructions"][0])

    return bisect_left(range(stream.entries), instructions, key=count)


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
    """What was written since the checkpoint before, one channel after another."""
    rows = recording.streams[0][Lane.IO].of_events(number, number + 1)
    return _text(rows[rows["channel"] != STOPPED])


def machine_output(recording: Recording, channel: int) -> Generator[bytes, None, bool]:
    """Up to the end of the marker, since how much follows it varies. Returns whether it came."""
    image = recording.context.image
    marker, before = image.end_marker if image and channel == STDOUT else None, b""
    for frame in recording.streams[0][Lane.IO].frames():
        text = _text(frame[frame["channel"] == channel])
        if marker and (at := (before + text).find(marker)) >= 0:
            yield text[: at + len(marker) - len(before)]
            return True
        yield text
        before = (before + text)[-len(marker) :] if marker else b""
    return False


def has_marker(recording: Recording) -> bool:
    output = machine_output(recording, STDOUT)
    try:
        while True:
            next(output)
    except StopIteration as end:
        return bool(end.value)


def read_checkpoint(recording: Recording, number: int) -> Checkpoint:
    cpu = running_cpu(recording, number)
    state = cpu_state(recording, number, cpu)
    pc = program_counter(state)
    return Checkpoint(
        id=number,
        instructions=int(state["instructions"]),
        pc=f"{pc:#x}",
        symbol=recording.kernel_symbols.name(pc),
        changed_pages=len(changed_pages(recording, number)),
        output_bytes=len(output_before(recording, number)),
        cpu=cpu,
    )


def _text(rows: Entries) -> bytes:
    return b"".join(data.tobytes()[:size] for _, _, size, data in rows.tolist())
