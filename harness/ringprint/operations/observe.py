"""A serial replay that is watched as it runs, and still has to match its recording."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ringprint.compare import Comparison, compare
from ringprint.layout import Lane
from ringprint.machine import Boot, Replay, run_guest
from ringprint.operations.common import refuse_image
from ringprint.recording import Recording, RecordingWriter
from ringprint.scratch import scratch_folder


@dataclass(frozen=True)
class Observed:
    fingerprint: str  # the replay's own
    comparison: Comparison

    @property
    def matches(self) -> bool:
        return self.comparison.verdict == "match"


def observe(
    original: Recording,
    purpose: Literal["trace", "debug"],
    *,
    on_trace: Callable[[bytes], None] | None = None,
    debugger: Callable[[socket.socket], None] | None = None,
) -> Observed:
    """`purpose` names the boot file that tells the kernel. `debugger` is as for `run_guest`."""
    refuse_image("races" if purpose == "trace" else purpose, original.context.image)
    aim = original.manifest.aim
    boot = Boot(
        original.kernel,
        original.program,
        original.context.model_copy(update={"transport": "shared"}),  # the fastest
        replay=Replay(original.chunks, aim=aim),
        files={purpose: b"\1"},
    )
    parts = original.context, original.kernel, original.program, original.sources, ""
    with (
        scratch_folder() as folder,
        RecordingWriter(Path(folder, "replay"), *parts, original=original) as writer,
    ):

        def sink(cpu: int, lane: Lane, data: bytes) -> None:
            if on_trace and lane == Lane.INPUT:
                on_trace(data)
            else:
                writer.append(cpu, lane, data)

        ending = run_guest(boot, sink, debugger=debugger)
        replayed = writer.finish(aim=aim, stalled=ending.stalled)
        return Observed(replayed.fingerprint, compare(original, replayed))
