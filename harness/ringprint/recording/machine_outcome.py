"""How a run ended that was watched from outside: an unmodified image's, or a Linux command's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import TYPE_CHECKING

from ringprint.recording import checkpoints
from ringprint.recording.contents import program_counter
from ringprint.recording.layout import CONSOLE, REPORT, STDOUT, STOPPED
from ringprint.recording.outcome import Outcome

if TYPE_CHECKING:
    from ringprint.recording.recording import Recording

PANIC, PANIC_OVER = b"Kernel panic - not syncing", b"---[ end Kernel panic"
# Linux begins every oops with its kind, an error code and a count, as in "Oops: 0002 [#1]".
_KERNEL_FAILURE = re.compile(PANIC + rb"|: [0-9a-f]{4} \[#\d+\]")
_SHUT_DOWN = re.compile(rb"reboot: (Power down|System halted|Power off not available)")
_TIME_STAMP = re.compile(r"^\[ *\d+\.\d+\] ")
_LONGEST_LINE = 1000
_AFTER_RESET = (0xF000, 0xFFF0)  # cs and rip


class Stopped(StrEnum):
    """Why an interleaved machine was stopped, as the last checkpoint's STOPPED channel has it."""

    UNTIL = "until"  # the image's symbol or marker
    END = "end"  # the launcher has reported
    POWER_OFF = "power-off"
    RESET = "reset"
    HALTED = "halted"
    PANIC = "panic"
    LIMIT = "limit"  # the recording's timeout, which a replay is given as an instruction count


def outcome_of_machine(recording: Recording) -> Outcome:
    count = checkpoints.checkpoint_count(recording)
    if recording.stalled:
        where = f"after checkpoint {count - 1}" if count else "before its first checkpoint"
        return Outcome("stalled", None, f"the replay stalled {where}: the guest left QEMU's log")
    stopped = recording.start_of_output(_LONGEST_LINE, STOPPED).decode(errors="replace")
    if recording.context.command:
        return _of_command(recording, stopped)
    return _of_image(recording, stopped)


def _of_command(recording: Recording, stopped: str) -> Outcome:
    from ringprint.recording.ending import MAX_REPORT_BYTES, read_ending  # slow to import

    report = recording.start_of_output(MAX_REPORT_BYTES + 1, REPORT)
    if ending := read_ending(report, recording.image["command"]):
        place = ending.file, ending.line, ending.thread
        return Outcome(
            ending.kind, ending.status, ending.description, *place, ending.cause, (), ending.signal
        )
    if failure := _kernel_failure(recording.output(CONSOLE)):
        return failure
    if stopped == Stopped.LIMIT:
        return Outcome("timeout", None, f"the command was still running after {_limit(recording)}")
    return Outcome("fault", None, f"the guest stopped under the command ({stopped})")


def _of_image(recording: Recording, stopped: str) -> Outcome:
    image = recording.context.image
    assert image  # nothing else has checkpoints
    marker = image.end_marker or b""
    if failure := image_failure(recording.output(STDOUT), marker):
        return failure

    last = checkpoints.cpu_state(recording, checkpoints.checkpoint_count(recording) - 1)
    pc, symbols = program_counter(last), recording.kernel_symbols
    if symbol := image.end_symbol:
        goal = symbol
        is_there = stopped == Stopped.UNTIL if stopped else pc in symbols.addresses(symbol)
    elif marker:
        goal, is_there = f"the marker {marker.decode()!r}", checkpoints.has_marker(recording)
    else:
        goal, is_there = "its power-off", stopped == Stopped.POWER_OFF
    if is_there:
        return Outcome("exit", 0, f"reached {goal}")

    is_halted = stopped == Stopped.HALTED if stopped else last["halted"]
    if stopped == Stopped.POWER_OFF or (is_halted and _has_shut_down(recording)):
        return Outcome("exit", 1, f"the image shut down before it reached {goal}")
    is_reset = stopped == Stopped.RESET if stopped else (last["cs"], last["rip"]) == _AFTER_RESET
    if is_reset:
        return Outcome("fault", None, f"the machine was reset before the image reached {goal}")
    where = f"{pc:#x} ({name})" if (name := symbols.name(pc)) else f"{pc:#x}"
    if is_halted:
        how = "with interrupts off" if last["halted"] else "with nothing to wake it"
        return Outcome(
            "deadlock", None, f"the image never reached {goal}: it halted {how} at {where}"
        )
    text = f"the image did not reach {goal} within {_limit(recording)}, and was at {where}"
    return Outcome("timeout", None, text)


def awaits_panic(marker: bytes | None) -> bool:
    """Whoever waits for a panic's own words, as a test of booting may, has asked for that panic."""
    return b"panic" in (marker or b"").lower()


def image_failure(output: Iterable[bytes], marker: bytes) -> Outcome | None:
    return None if awaits_panic(marker) else _kernel_failure(output, bool(marker))


def _kernel_failure(output: Iterable[bytes], ends_at_marker: bool = False) -> Outcome | None:
    """Linux's first oops or panic. One in the very line that the marker cuts short is awaited."""
    for line in _lines(output):
        if _KERNEL_FAILURE.search(line) and (line.endswith(b"\n") or not ends_at_marker):
            words = _TIME_STAMP.sub("", line.decode(errors="replace").strip())[:200]
            cause = "panic" if "panic" in words else "oops"
            return Outcome("fault", None, f"the kernel failed: {words}", cause=cause)
    return None


def _has_shut_down(recording: Recording) -> bool:
    """A machine without ACPI cannot power off, so Linux says its last words and halts."""
    return any(map(_SHUT_DOWN.search, _lines(recording.output(STDOUT))))


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        *whole, rest = (rest + piece).split(b"\n")
        yield from (line + b"\n" for line in whole)
        rest = rest[-_LONGEST_LINE:]
    yield rest


def _limit(recording: Recording) -> str:
    return f"{recording.context.timeout_ms / 1000:g} s"
