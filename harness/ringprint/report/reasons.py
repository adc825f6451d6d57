"""Why two recordings that are not a run and its replay differ, and how to make them agree."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from ringprint.base.text import shell_line
from ringprint.compare import Comparison
from ringprint.recording import Recording
from ringprint.recording.context import InputFile
from ringprint.recording.layout import ENTROPY_CHANNEL, Lane
from ringprint.recording.summary import OUTPUT_BYTES

_DIGITS = 12  # of a file's hash
_LABELS = {"epoch_ns": "clock", "timeout_ms": "timeout"}
_INPUTS = {
    "args": "arguments",
    "command": "arguments",
    "env": "environment",
    "stdin": "standard input",
    "files": "files",
    "policy": "policy",
}


class Reason(NamedTuple):
    what: str
    fix: str
    option: str = ""  # which follows `fix`


def reasons(first: Recording, second: Recording, comparison: Comparison) -> list[Reason]:
    pairs = (first, second), (second, first)
    is_replay = any(a.manifest.replay_of == b.fingerprint or a.manifest.fault for a, b in pairs)
    if is_replay or comparison.verdict == "match":
        return []
    return list(_reasons(first, second, {change.key for change in comparison.context_changes}))


def _reasons(first: Recording, second: Recording, changed: set[str]) -> Iterator[Reason]:
    contexts = first.context, second.context
    if changed & {"program", "kernel", "image.kernel", "image.initrd", "image.disk"}:
        yield Reason("They are of different builds.", "Record one build twice.")
    if inputs := [words for key, words in _INPUTS.items() if key in changed]:
        yield Reason(f"Their inputs differ: {', '.join(inputs)}.", "Give both the same.")
    elif "image.command" in changed:
        yield Reason("Their commands' files or inputs differ.", "Give both the same.")
    if "cpus" in changed:
        yield Reason("Their CPUs differ.", "Record both with", f"--cpus {first.context.cpus}")
    if any(each.entropy == "real" for each in contexts) and _entropy(first) != _entropy(second):
        yield Reason("Their entropy differs.", "Record both with", "--entropy seeded")
    if "epoch_ns" in changed:
        what = "Their clocks start at different times."
        yield Reason(what, "Record both with", "--clock 2000-01-01T00:00:00Z")
    if "seed" in changed:
        yield Reason("Their seeds differ.", "Record both with", f"--seed {first.context.seed}")
    if changed & {"plan", "variation"}:
        yield Reason("A search chose the schedule of one or both.", "Compare each with its replay.")
    if any(each.scheduler == "parallel" for each in contexts):
        what = "Parallel runs are scheduled differently each time."
        yield Reason(what, "Record both with", "--scheduler seeded")
    if not any(each.contents.has_events for each in contexts):
        what = "The host's timing plays a part in every recording of an unmodified image."
        yield Reason(what, "Compare each with its replay.")


def _entropy(recording: Recording) -> bytes:
    if recording.context.command:
        return recording.streams[0][Lane.INPUT].rows(0, OUTPUT_BYTES).tobytes()
    return recording.start_of_output(OUTPUT_BYTES, ENTROPY_CHANNEL)


def changes_in_words(
    first: Recording, second: Recording, comparison: Comparison
) -> Iterator[tuple[str, str, str]]:
    """Each setting that differs, with its two values."""
    for change in comparison.context_changes:
        was = _setting(first, change.key, change.recorded)
        now = _setting(second, change.key, change.replayed)
        yield _LABELS.get(change.key, change.key), was, now


def _setting(recording: Recording, key: str, stored: str) -> str:
    match value := getattr(recording.context, key, stored):
        case None | () | "None":
            return "none"
        case int() if key == "epoch_ns":
            seconds, rest = divmod(value, 10**9)
            fraction = f".{rest:09}".rstrip("0") if rest else ""
            return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}{fraction} UTC"
        case int() if key == "timeout_ms":
            return f"{value / 1000:g} s"
        case InputFile():
            return _file(value)
        case (InputFile(), *_):
            return "; ".join(f"{each.name}: {_file(each)}" for each in value)
        case (str(), *_):
            return shell_line(value)
    return stored


def _file(file: InputFile) -> str:
    return f"{file.size:,} bytes, BLAKE3 {file.blake3[:_DIGITS]}" if file.size else "empty"
