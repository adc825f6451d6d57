"""How a run ended, as its last events tell."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ringprint.elf.expressions import Access
from ringprint.recording.events import (
    Event,
    LockEntry,
    SyscallEntry,
    awaited_name,
    is_sync,
    object_size,
    syscall_name,
)
from ringprint.recording.findings import Act, acts_of, headline
from ringprint.recording.holds import Hold, holds_at_end
from ringprint.recording.layout import (
    ENDLESS_SPIN,
    NONE,
    Cause,
    Detail,
    Lane,
    OutcomeKind,
    Sync,
    Syscall,
)
from ringprint.recording.slices import call_name

if TYPE_CHECKING:
    from ringprint.recording.recording import Recording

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
    Cause.MISSING_FUNCTION: (
        "the program called {name}, which neither it nor ringprint's C library defines. Add the "
        "source that has it, or run the program as a Linux command (docs/reference/linux.md)"
    ),
    Cause.MISSING_CALL: (
        "the program called {name}, which ringprint's kernel lacks, or lacks in this form. Run "
        "the program as a Linux command (docs/reference/linux.md)"
    ),
    Cause.SIGNAL: "killed by signal {address}, which has no handler",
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
    name: str = ""  # of the object, as the source spells it
    address: int | None = None  # of a lock or its kin


@dataclass(frozen=True)
class Outcome:
    # exit, assert, fault, deadlock or timeout; race, heap or misuse from a check; stalled for a
    # replay that did not end
    kind: str
    status: int | None
    description: str
    file: str | None = None
    line: int | None = None
    thread: int | None = None
    cause: str | None = None
    waits: tuple[Wait, ...] = ()
    signal: str | None = None  # that ended a Linux command
    acts: tuple[Act, ...] = ()  # what a check found to be wrong, then what explains it
    holds: tuple[Hold, ...] = ()  # in a deadlock


def outcome_of_events(recording: Recording) -> Outcome:
    if last := _last_event(recording):
        return _ending(recording, *last)
    return Outcome("stalled", None, "the replay could not follow the schedule to its end")


def exit_status(recording: Recording) -> int | None:
    """None unless the program exited."""
    last = _last_event(recording)
    return last[1].arguments[1] if last and last[1].arguments[0] == OutcomeKind.EXIT else None


def _last_event(recording: Recording) -> tuple[Event, SyscallEntry] | None:
    for cpu, lanes in enumerate(recording.streams):
        calls = lanes[Lane.SYSCALL]
        for last in calls.rows(max(calls.entries - 1, 0), calls.entries):
            is_act = last["number"] == Syscall.TEXT and not last["decision"]
            if last["number"] == Syscall.OUTCOME or (is_act and last["result"] == Detail.ACT):
                number = int(last["event"])
                for event in recording.events_of(cpu, number, number + 1):
                    entry = event.entry
                    if isinstance(entry, SyscallEntry) and entry.number == Syscall.OUTCOME:
                        return event, entry
    return None


def _ending(recording: Recording, event: Event, entry: SyscallEntry) -> Outcome:
    kind, status, address = entry.arguments
    status -= status >> 63 << 64
    text = _CAUSES.get(entry.result) or _KINDS.get(kind, "an unknown outcome")
    if entry.result == Cause.BAD_ADDRESS and not address:  # the CPU gives none for these
        text = "a wild pointer, an overwritten return address or a privileged instruction"
    if entry.result == Cause.STEP_LIMIT and address == ENDLESS_SPIN:
        text = "livelock: every thread that can run spins for ever"
    name = call_name(address) if entry.result == Cause.MISSING_CALL else ""
    if entry.result == Cause.MISSING_FUNCTION:
        name = (recording.symbols.absolute(address) or "a function").removeprefix("libc.")
    waits = _waits(recording, event) if kind == OutcomeKind.DEADLOCK else ()
    file, line = recording.symbols.place(event.pc)
    if file is None and waits:
        file, line = waits[0].file, waits[0].line
    acts = (
        acts_of(entry.result, entry.acts, recording.symbols, recording.namer) if entry.acts else ()
    )
    text = text.format(status=status, address=address, name=name)
    return Outcome(
        kind=OutcomeKind.label_of(kind),
        status=None if acts or kind in (OutcomeKind.DEADLOCK, OutcomeKind.TIMEOUT) else status,
        description=headline(entry.result, acts) if acts else text,
        file=file,
        line=line,
        thread=event.thread,
        cause=Cause.label_of(entry.result) if entry.result else None,
        waits=waits,
        acts=acts,
        holds=holds_at_end(recording) if waits else (),
    )


def _waits(recording: Recording, ending: Event) -> tuple[Wait, ...]:
    waits = []
    for event in recording.events_of(ending.cpu, ending.id - _MAX_THREADS, ending.id):
        entry = event.entry
        if isinstance(entry, LockEntry) and entry.operation == Sync.STUCK:
            awaited = awaited_name(entry.result, entry.address)
            symbol = awaited or recording.symbols.variable(entry.address) or f"{entry.address:#x}"
            access = Access(object_size(entry.result))
            name = awaited or recording.namer.name(entry.address, access, [event.pc])
            address = None if awaited else entry.address
            holder = None if entry.other == NONE else entry.other
            place = recording.symbols.place(event.pc)
            how = (Sync.label_of if is_sync(entry.result) else syscall_name)(entry.result)
            waits.append(Wait(entry.thread, how, symbol, holder, *place, name, address))
    return tuple(waits)
