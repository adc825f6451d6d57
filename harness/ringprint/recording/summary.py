"""What a run came to. All of it is derived from the hashed streams, so none of it is stored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ringprint.recording import checkpoints
from ringprint.recording.contents import program_counter
from ringprint.recording.events import Event, LockEntry, SyscallEntry, object_name
from ringprint.recording.layout import NONE, STDERR, STDOUT, Cause, Lane, OutcomeKind, Sync, Syscall

if TYPE_CHECKING:
    from ringprint.recording.recording import Recording

OUTPUT_BYTES = 64 << 10
_MAX_THREADS = 1024
_CAUSES: dict[int, str] = {
    Cause.ABORT: "the program called abort",
    Cause.NULL_POINTER: "null pointer access at {address:#x}",
    Cause.BAD_ADDRESS: "access to the invalid address {address:#x}",
    Cause.STACK_OVERFLOW: "stack overflow",
    Cause.KERNEL_MEMORY: "access to the kernel's memory at {address:#x}",
    Cause.READ_ONLY: "write to read-only memory at {address:#x}",
    Cause.DIVISION: "division by zero, or a quotient that overflows",
    Cause.INSTRUCTION: "invalid or privileged instruction",
    Cause.STEP_LIMIT: "the run reached its limit of steps",
}
_KINDS: dict[int, str] = {
    OutcomeKind.EXIT: "exited with status {status}",
    OutcomeKind.ASSERT: "an assertion failed",
    OutcomeKind.FAULT: "the program faulted",
    OutcomeKind.DEADLOCK: "deadlock: every thread waits",
    OutcomeKind.TIMEOUT: "the run timed out",
}


@dataclass(frozen=True)
class Wait:
    """One thread of a deadlock."""

    thread: int
    operation: str
    object: str  # a variable, an address or a thread
    holder: int | None
    file: str | None
    line: int | None


@dataclass(frozen=True)
class Outcome:
    kind: str  # exit, assert, fault, deadlock or timeout; stalled for a replay that did not end
    status: int | None
    description: str
    file: str | None = None
    line: int | None = None
    thread: int | None = None
    cause: str | None = None
    waits: tuple[Wait, ...] = ()


@dataclass(frozen=True)
class Summary:
    events: int  # of an unmodified image, its checkpoints
    lock_events: int
    handoffs: int
    outcome: Outcome
    output: str  # the first 64 KiB
    stderr: str


def summarise(recording: Recording) -> Summary:
    locks = [lanes[Lane.LOCK] for lanes in recording.streams]
    is_image = recording.context.contents.has_checkpoints
    return Summary(
        events=recording.total_events,
        lock_events=sum(stream.lock_events for stream in locks),
        handoffs=sum(stream.handoffs for stream in locks),
        outcome=_image_outcome(recording) if is_image else _outcome(recording),
        output=recording.start_of_output(OUTPUT_BYTES, STDOUT).decode(errors="replace"),
        stderr=recording.start_of_output(OUTPUT_BYTES, STDERR).decode(errors="replace"),
    )


def _outcome(recording: Recording) -> Outcome:
    for cpu, lanes in enumerate(recording.streams):
        calls = lanes[Lane.SYSCALL]
        for last in calls.rows(max(calls.entries - 1, 0), calls.entries):
            if last["number"] == Syscall.OUTCOME:
                number = int(last["event"])
                for event in recording.events_of(cpu, number, number + 1):
                    if isinstance(event.entry, SyscallEntry):
                        return _ending(recording, event, event.entry)
    return Outcome("stalled", None, "the replay could not follow the schedule to its end")


def _image_outcome(recording: Recording) -> Outcome:
    image, count = recording.context.image, checkpoints.checkpoint_count(recording)
    if recording.stalled or not image:
        where = f"after checkpoint {count - 1}" if count else "before its first checkpoint"
        return Outcome("stalled", None, f"the replay stalled {where}: the guest left QEMU's log")
    last = checkpoints.cpu_state(recording, count - 1)
    pc, symbols = program_counter(last), recording.kernel_symbols
    if symbol := image.end_symbol:
        goal, is_there = symbol, pc in symbols.addresses(symbol)
    else:
        marker = (image.end_marker or b"").decode()
        goal, is_there = f"the marker {marker!r}", checkpoints.has_marker(recording)
    if is_there:
        return Outcome("exit", 0, f"reached {goal}")
    where = f"{pc:#x} ({name})" if (name := symbols.name(pc)) else f"{pc:#x}"
    if last["halted"]:
        text = f"the image never reached {goal}: it halted with interrupts off at {where}"
        return Outcome("deadlock", None, text)
    limit = f"{recording.context.timeout_ms / 1000:g} s"
    return Outcome(
        "timeout", None, f"the image did not reach {goal} within {limit}, and was at {where}"
    )


def _ending(recording: Recording, event: Event, entry: SyscallEntry) -> Outcome:
    kind, status, address = entry.arguments
    status -= status >> 63 << 64
    text = _CAUSES.get(entry.result) or _KINDS.get(kind, "an unknown outcome")
    if entry.result == Cause.BAD_ADDRESS and not address:  # the CPU gives none for these
        text = "a wild pointer, an overwritten return address or a privileged instruction"
    waits = _waits(recording, event) if kind == OutcomeKind.DEADLOCK else ()
    file, line = recording.symbols.place(event.pc)
    if file is None and waits:
        file, line = waits[0].file, waits[0].line
    return Outcome(
        kind=OutcomeKind.label_of(kind),
        status=None if kind in (OutcomeKind.DEADLOCK, OutcomeKind.TIMEOUT) else status,
        description=text.format(status=status, address=address),
        file=file,
        line=line,
        thread=event.thread,
        cause=Cause.label_of(entry.result) if entry.result else None,
        waits=waits,
    )


def _waits(recording: Recording, ending: Event) -> tuple[Wait, ...]:
    waits = []
    for event in recording.events_of(ending.cpu, ending.id - _MAX_THREADS, ending.id):
        entry = event.entry
        if isinstance(entry, LockEntry) and entry.operation == Sync.STUCK:
            name = object_name(entry.result, entry.address, recording.symbols)
            holder = None if entry.other == NONE else entry.other
            place = recording.symbols.place(event.pc)
            waits.append(Wait(entry.thread, Sync.label_of(entry.result), name, holder, *place))
    return tuple(waits)
