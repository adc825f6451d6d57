"""The requests that a recorded run put to its policy, in the order of its budgets."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from ringprint.policy.evaluate import Request
from ringprint.recording import Event, Recording, SyscallEntry
from ringprint.recording.layout import BLOCK_ENTRIES, Lane, Syscall

_OUTWARD = {
    Syscall.WRITE,
    Syscall.READ,
    Syscall.OPEN,
    Syscall.CLOCK,
    Syscall.ENTROPY,
    Syscall.SPAWN,
}
_STREAMS = (b"stdin", b"stdout", b"stderr")


class Call(NamedTuple):
    event: Event
    entry: SyscallEntry
    request: Request


def outward_calls(recording: Recording) -> Iterator[Call]:
    """A run without a policy did not read the clock for its requests, so theirs is 0."""
    names = dict(enumerate(_STREAMS))
    each = (_syscalls_of(recording, cpu) for cpu in range(recording.context.cpus))
    for event, entry in heapq.merge(*each, key=lambda call: call[0].lamport):
        for asked in entry.asked:
            if asked.syscall in _OUTWARD:
                decided = entry._replace(decision=asked.decision, grant=asked.grant)
                what = Syscall(asked.syscall), entry.thread, asked.text, asked.is_file, asked.size
                yield Call(event, decided, Request(*what, entry.clock))
        if entry.number in _OUTWARD and not entry.asked:
            resource = entry.text if recording.context.policy else _resource(entry, names)
            yield Call(event, entry, _request(entry, resource))
        if entry.number == Syscall.OPEN and entry.result >= len(_STREAMS):
            names[entry.result] = _request(entry, entry.text).name
        elif entry.number == Syscall.CLOSE and entry.arguments[0] >= len(_STREAMS):
            names.pop(entry.arguments[0], None)


def _syscalls_of(recording: Recording, cpu: int) -> Iterator[tuple[Event, SyscallEntry]]:
    """Passes over the blocks that hold none, which in a run full of locks is nearly all."""
    calls = recording.streams[cpu][Lane.SYSCALL]
    for start in range(0, recording.event_count(cpu), BLOCK_ENTRIES):
        numbers = calls.of_events(start, start + BLOCK_ENTRIES)["event"]
        if len(numbers):
            for event in recording.events_of(cpu, int(numbers[0]), int(numbers[-1]) + 1):
                if isinstance(event.entry, SyscallEntry):
                    yield event, event.entry


def _resource(entry: SyscallEntry, names: dict[int, bytes]) -> bytes:
    """The name that a policy would have had the kernel log."""
    if entry.number in (Syscall.READ, Syscall.WRITE):
        return names.get(entry.arguments[0], b"")
    if entry.number == Syscall.CLOCK:
        return b"monotonic" if entry.arguments[0] else b"realtime"
    return entry.text


def _request(entry: SyscallEntry, resource: bytes) -> Request:
    syscall = Syscall(entry.number)
    if syscall in (Syscall.READ, Syscall.WRITE):
        is_file, size = entry.arguments[0] >= len(_STREAMS), entry.arguments[2]
    else:
        is_file = syscall is Syscall.OPEN
        size = entry.arguments[1] if syscall is Syscall.ENTROPY else 0
    return Request(syscall, entry.thread, resource, is_file, size, entry.clock)
