"""Finds points that an instruction count alone identifies.

Entering a handler executes no instruction, so one count can stand for several states. A point is
quiet if an ordinary instruction leads to it and another leads on from it, with no disk request
completing meanwhile. Only one state has that count, so a replay needs nothing else to stop there.
"""

from collections.abc import Callable
from typing import Any

from ringprint.engines.qemu_log.machine import Machine
from ringprint.engines.whole_machine.checkpoints import Checkpoints

MAX_STEPS = 64
_MAX_INSTRUCTION_BYTES = 15


def take_checkpoint(
    machine: Machine, checkpoints: Checkpoints, step: Callable[[], None]
) -> int | None:
    """Steps to a quiet point, if one is near, and returns its count."""
    state, requests, is_candidate = machine.cpu(), machine.disk_requests(), False
    for _ in range(MAX_STEPS):
        if is_candidate:
            checkpoints.look()  # now, since only the next step shows whether this point is quiet
        step()
        after, completed = machine.cpu(), machine.disk_requests()
        is_quiet = is_ordinary(state, after) and completed == requests
        if is_candidate and is_quiet:
            checkpoints.keep()
            return int(state["instructions"])
        state, requests, is_candidate = after, completed, is_quiet
    return None


def is_ordinary(before: Any, after: Any) -> bool:
    """Whether a step executed one instruction, and went on to the next or repeated it."""
    return bool(
        after["instructions"] == before["instructions"] + 1
        and after["cs"] == before["cs"]
        and 0 <= int(after["rip"]) - int(before["rip"]) <= _MAX_INSTRUCTION_BYTES
    )
