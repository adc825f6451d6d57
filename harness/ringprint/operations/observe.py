"""A serial replay that is watched as it runs, and still has to match its recording."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ringprint.base.scratch import scratch_folder
from ringprint.compare import Comparison, compare
from ringprint.engines.rings.boot import Boot, Replay
from ringprint.engines.rings.session import run_guest
from ringprint.operations.execution import writer_for
from ringprint.recording import Recording
from ringprint.recording.layout import Lane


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
    aim = original.manifest.aim
    boot = Boot(
        original.kernel,
        original.program,
        original.context.model_copy(update={"transport": "shared"}),  # the fastest
        replay=Replay(original.chunks, aim=aim),
        files={purpose: b"\1"},
    )
    with (
        scratch_folder() as folder,
        writer_for(boot, folder / "replay", original.sources, "", original=original) as writer,
    ):

        def sink(cpu: int, lane: Lane, data: bytes) -> None:
            if on_trace and lane == Lane.INPUT:
                on_trace(data)
            else:
                writer.append(cpu, lane, data)

        ending = run_guest(boot, sink, debugger=debugger)
        replayed = writer.finish(aim=aim, stalled=ending.stalled)
        return Observed(replayed.fingerprint, compare(original, replayed))
