"""Questions about recordings that need no QEMU."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ringprint.base.errors import BadInput
from ringprint.base.files import PathLike
from ringprint.base.progress import Progress, silent
from ringprint.compare import Comparison, compare
from ringprint.recording import Recording, load_recording
from ringprint.recording.events import incomplete_event, stray_entry, syscall_name
from ringprint.recording.layout import NONE, Entries, Lane, Reason, Sync, Syscall
from ringprint.recording.slices import call_name

if TYPE_CHECKING:
    from ringprint.evidence import Verification

_COLUMNS = [
    ("cpu", "u2"),
    ("id", "u4"),
    ("lamport", "u4"),
    ("thread", "i4"),
    ("kind", "U7"),
    ("name", "U11"),
    ("pc", "u8"),
    ("address", "u8"),
    ("result", "i8"),
    ("next_thread", "i4"),
]


def diff(
    first: Recording | PathLike, second: Recording | PathLike, *, progress: Progress = silent
) -> Comparison:
    """Whether two recordings are the same run, and where they first differ."""
    return compare(*(load_recording(each, progress=progress) for each in (first, second)))


def verify(
    path: PathLike,
    *,
    keys: Iterable[PathLike] = (),
    expect: str | None = None,
    claim: PathLike | None = None,
) -> "Verification":
    """Whether a recording, proof or receipt is whole, signed by each key, and the one expected.

    With `claim`, the file of one, `path` is the answer of a blind replay.
    """
    from ringprint import evidence  # cryptography is slow to import

    trusted = [evidence.load_public_key(Path(key)) for key in keys]
    return evidence.verify(
        Path(path), trusted, expect, claim=None if claim is None else Path(claim)
    )


def events(recording: Recording | PathLike) -> NDArray[np.void]:
    """A structured array with a row for each event, by Lamport time and then CPU."""
    opened = load_recording(recording)
    if not opened.context.contents.has_events:
        raise BadInput(
            "An unmodified image has checkpoints, not events. "
            "`ringprint show --checkpoints` lists them."
        )
    table = np.concatenate([_of_cpu(opened, cpu) for cpu in range(opened.context.cpus)])
    if len(unfilled := table[table["kind"] == ""]):
        raise incomplete_event(unfilled["cpu"][0], unfilled["id"][0])
    return table[np.argsort(table["lamport"], kind="stable")]


def _of_cpu(recording: Recording, cpu: int) -> NDArray[np.void]:
    def whole(lane: Lane) -> Entries:
        stream = recording.streams[cpu][lane]
        return stream.rows(0, stream.entries)

    def fill(rows: Entries, lane: Lane, **columns: Any) -> None:
        if (rows["event"] >= len(table)).any():
            raise stray_entry(cpu)
        for name, values in {"kind": lane.label, **columns}.items():
            table[name][rows["event"]] = values

    heads, cpus = whole(Lane.EVENT), range(recording.context.cpus)
    columns = dict(_COLUMNS) | ({"name": "U24"} if recording.context.contents.has_slices else {})
    table = np.zeros(
        len(heads), list(columns.items()) + [(f"vector_{each}", "u4") for each in cpus]
    )
    table["cpu"], table["id"], table["lamport"] = cpu, np.arange(len(heads)), heads["lamport"]
    table["next_thread"] = table["thread"] = -1
    for each in cpus:
        table[f"vector_{each}"] = heads["vector"][:, each]

    calls = whole(Lane.SYSCALL)
    if recording.context.contents.has_slices:
        slices = whole(Lane.CONTEXT)
        fill(calls, Lane.SYSCALL, name=_labels(call_name, calls["call"]), pc=calls["pc"])
        fill(slices, Lane.CONTEXT, name="slice", pc=slices["pc"])
        return table

    if len(registers := whole(Lane.REGISTERS)) < len(table):
        raise incomplete_event(cpu, len(registers))
    if len(registers) > len(table):
        raise stray_entry(cpu)
    table["pc"] = registers["pc"]
    calls = calls[calls["number"] != Syscall.TEXT]
    names = _labels(Syscall.label_of if recording.context.image else syscall_name, calls["number"])
    fill(calls, Lane.SYSCALL, name=names, thread=_threads(calls["thread"]), result=calls["result"])

    locks = whole(Lane.LOCK)
    fill(
        locks,
        Lane.LOCK,
        name=_labels(Sync.label_of, locks["operation"]),
        thread=_threads(locks["thread"]),
    )
    fill(locks, Lane.LOCK, address=locks["address"], result=locks["result"])

    switches = whole(Lane.CONTEXT)
    previous, following = _threads(switches["previous"]), _threads(switches["next"])
    fill(
        switches,
        Lane.CONTEXT,
        name=_labels(Reason.label_of, switches["reason"]),
        next_thread=following,
    )
    fill(switches, Lane.CONTEXT, thread=np.where(previous < 0, following, previous))
    return table


def _labels(label_of: Callable[[int], str], numbers: Entries) -> Entries:
    distinct, positions = np.unique(numbers, return_inverse=True)
    return np.array([label_of(number) for number in distinct.tolist()], str)[positions]


def _threads(threads: Entries) -> Entries:
    return np.where(threads == NONE, -1, threads.astype("i8"))
