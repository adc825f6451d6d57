"""Events put together again from their entries in several lanes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ringprint.base.errors import BadEvidence
from ringprint.elf.data import LOCK
from ringprint.elf.symbols import Symbols
from ringprint.recording.contents import GENERAL
from ringprint.recording.layout import (
    LINUX_CALLS,
    NONE,
    REGISTERS,
    TEXT_OFFSET,
    Detail,
    Entries,
    Lane,
    OutcomeKind,
    Reason,
    Sync,
    Syscall,
    decision_text,
)
from ringprint.recording.slices import LinuxCall, Slice, call_name, entries_by_event
from ringprint.recording.stream import Stream

ON_THREADS = (Sync.START, Sync.JOIN, Sync.DETACH)  # their object is a thread's ID
_HEX_FIELDS = {
    "address",
    "arguments",
    "value",
    "page",
    "rip",
    "thread_pointer",
    *REGISTERS,
    *GENERAL,
}
_AWAITED = {
    **dict.fromkeys(("read", "write", "fcntl", "flock"), "descriptor {}"),
    **dict.fromkeys(("poll", "ppoll"), "descriptors"),
    **dict.fromkeys(("pause", "rt_sigsuspend", "rt_sigtimedwait"), "a signal"),
}
_MAX_ACTS = 4
_FUTEX_BYTES = 4
_NO_ARGUMENTS = (Syscall.YIELD, Syscall.GETPID, Syscall.CPUS)


class Asked(NamedTuple):
    """A request to the policy, where the call's own entry does not tell it."""

    syscall: int
    is_file: bool
    size: int
    decision: int
    grant: int
    text: bytes = b""


class StoredAct(NamedTuple):
    """One part of a check's finding."""

    deed: int  # a Deed or a Sync
    thread: int
    pc: int
    address: int
    size: int


class SyscallEntry(NamedTuple):
    thread: int
    number: int
    decision: int
    arguments: tuple[int, ...]  # three, or for some calls as many as they have
    result: int
    clock: int
    grant: int
    text: bytes  # the resource's name, from the entries that continue this one
    asked: tuple[Asked, ...] = ()
    has_details: bool = False  # as all of Linux's calls do, and none of another kernel's
    acts: tuple[StoredAct, ...] = ()  # of an outcome


class LockEntry(NamedTuple):
    thread: int
    address: int
    operation: int
    result: int
    other: int


class ContextEntry(NamedTuple):
    previous: int
    next: int
    reason: int


@dataclass(frozen=True, slots=True)
class Event:
    cpu: int
    id: int  # its position on its CPU
    lamport: int
    vector: tuple[int, ...]
    entry: SyscallEntry | LockEntry | ContextEntry | Slice | LinuxCall
    registers: tuple[int, ...]  # in the order of layout.REGISTERS; of the last two kinds, only pc
    checksum: int
    io: tuple[tuple[int, bytes], ...]  # channel and bytes

    @property
    def pc(self) -> int:
        return self.registers[0]

    @property
    def kind(self) -> str:
        if isinstance(self.entry, ContextEntry | Slice):
            return "context"
        return "lock" if isinstance(self.entry, LockEntry) else "syscall"

    @property
    def thread(self) -> int | None:
        entry = self.entry
        if isinstance(entry, Slice | LinuxCall):
            return None
        if isinstance(entry, ContextEntry):
            thread = entry.next if entry.previous == NONE else entry.previous
        else:
            thread = entry.thread
        return None if thread == NONE else thread

    @property
    def name(self) -> str:
        """The call, the operation, or the reason for a switch."""
        if isinstance(self.entry, Slice | LinuxCall):
            return self.entry.name
        if isinstance(self.entry, ContextEntry):
            return Reason.label_of(self.entry.reason)
        if isinstance(self.entry, LockEntry):
            return Sync.label_of(self.entry.operation)
        return (syscall_name if self.entry.has_details else Syscall.label_of)(self.entry.number)

    def describe(self, symbols: Symbols | None = None) -> str:
        """One line. It may hold a variable's name as the program's ELF file spells it."""
        entry = self.entry
        if isinstance(entry, Slice | LinuxCall):
            return entry.describe()
        if isinstance(entry, ContextEntry):
            return f"{self.name}: {_thread(entry.previous)} to {_thread(entry.next)}"
        if isinstance(entry, LockEntry):
            if entry.operation == Sync.THREAD_EXIT:
                return self.name
            operation = entry.result if entry.operation == Sync.STUCK else entry.operation
            text = f"{self.name} {object_name(operation, entry.address, symbols)}"
            return (
                f"{text} = {entry.result}" if entry.result and operation != entry.result else text
            )
        if entry.number == Syscall.OUTCOME:
            return f"outcome: {OutcomeKind.label_of(entry.arguments[0])}"
        if entry.number == Syscall.START:
            return self.name
        if entry.number == Syscall.SIGNAL:
            return f"{self.name} {entry.arguments[0]}"
        shown = [_number(value) for value in entry.arguments if entry.number not in _NO_ARGUMENTS]
        texts = dict.fromkeys([entry.text, *(each.text for each in entry.asked)])
        shown += [repr(text)[1:] for text in texts if text]
        decision = f" ({decision_text(entry.decision)})" if entry.decision else ""
        return f"{self.name}({', '.join(shown)}) = {entry.result}{decision}"


def syscall_name(number: int) -> str:
    """Of a call on ringprint's kernel, which may be one of Linux's."""
    is_of_linux = number - LINUX_CALLS in range(LINUX_CALLS)
    return call_name(number - LINUX_CALLS) if is_of_linux else Syscall.label_of(number)


def is_sync(number: int) -> bool:
    return number - Sync.INIT in range(Sync.INIT)


def object_name(operation: int, address: int, symbols: Symbols | None) -> str:
    """What a synchronisation operation, or a call that waits, acts on."""
    if awaited := awaited_name(operation, address):
        return awaited
    datum = symbols and symbols.datum(address, object_size(operation))
    return datum.name if datum else f"{address:#x}"


def object_size(operation: int) -> int:
    return LOCK if is_sync(operation) else _FUTEX_BYTES


def awaited_name(operation: int, address: int) -> str | None:
    """None for an object in memory."""
    if not is_sync(operation) and (awaited := _AWAITED.get(syscall_name(operation))):
        return awaited.format(address)
    return f"thread {address}" if operation in ON_THREADS else None


def entry_fields(lane: Lane, entry: Any) -> dict[str, str]:
    """Every byte of one entry as named text, so that entries differ exactly where these do."""
    fields = {}
    for name in entry.dtype.names:
        value = entry[name].tolist()
        if name == "data":
            fields[name] = repr(bytes(value).rstrip(b"\0"))[1:]
        elif isinstance(value, bytes):  # a page's digest, or a wide register
            fields[name] = value.hex() if name == "digest" else f"0x{value[::-1].hex()}"
        elif isinstance(value, list):
            fields |= {f"{name}[{at}]": _field(name, each) for at, each in enumerate(value)}
        else:
            fields[name] = _field(name, value)
    return {f"{lane.label}.{name}": text for name, text in fields.items()}


def read_events(
    streams: Mapping[Lane, Stream], cpus: int, start: int, stop: int
) -> Iterator[Event]:
    """A range of one CPU's events, which is read into memory at once."""
    cpu = streams[Lane.EVENT].cpu
    heads = streams[Lane.EVENT].rows(start, stop)
    registers = streams[Lane.REGISTERS].rows(start, stop).tolist()
    entries: dict[int, Mapping[int, SyscallEntry | LockEntry | ContextEntry]] = {
        Lane.SYSCALL: syscall_entries(streams[Lane.SYSCALL].of_events(start, stop)),
        Lane.LOCK: {
            row[0]: LockEntry(*row[1:])
            for row in streams[Lane.LOCK].of_events(start, stop).tolist()
        },
        Lane.CONTEXT: {
            row[0]: ContextEntry(*row[1:])
            for row in streams[Lane.CONTEXT].of_events(start, stop).tolist()
        },
    }
    memory = streams[Lane.MEMORY].of_events(start, stop).tolist()
    checksums = {event: value for event, word, value in memory if word == 0}
    io = defaultdict(list)
    for event, channel, size, data in streams[Lane.IO].of_events(start, stop).tolist():
        io[event].append((channel, data.tobytes()[:size]))

    columns = (heads[name].tolist() for name in ("kind", "lamport", "vector"))
    for number, (kind, lamport, vector) in enumerate(zip(*columns, strict=True), start):
        try:
            parts = entries[kind][number], registers[number - start], checksums[number]
        except LookupError:
            raise incomplete_event(cpu, number) from None
        yield Event(cpu, number, lamport, tuple(vector[:cpus]), *parts, tuple(io.get(number, ())))


def read_slices(
    streams: Mapping[Lane, Stream], cpus: int, start: int, stop: int, *, has_launcher: bool
) -> Iterator[Event]:
    """As `read_events`, for an interleaved run."""
    cpu, heads = streams[Lane.EVENT].cpu, streams[Lane.EVENT].rows(start, stop)
    entries = {
        lane.value: entries_by_event(
            lane, streams[lane].of_events(start, stop), has_launcher=has_launcher
        )
        for lane in (Lane.SYSCALL, Lane.CONTEXT)
    }
    columns = (heads[name].tolist() for name in ("kind", "lamport", "vector"))
    for number, (kind, lamport, vector) in enumerate(zip(*columns, strict=True), start):
        if (entry := entries.get(kind, {}).get(number)) is None:
            raise incomplete_event(cpu, number)
        yield Event(cpu, number, lamport, tuple(vector[:cpus]), entry, (entry.pc,), 0, ())


def incomplete_event(cpu: int, number: int) -> BadEvidence:
    return BadEvidence(
        f"Event {number} of CPU {cpu} lacks one of its entries, so no run produced it."
    )


def stray_entry(cpu: int) -> BadEvidence:
    return BadEvidence(f"An entry of CPU {cpu} belongs to no event, so no run produced it.")


def syscall_entries(rows: Entries) -> dict[int, SyscallEntry]:
    """By event, each with the text that continues it."""
    calls: dict[int, SyscallEntry] = {}
    for at, (event, thread, number, decision, arguments, *rest) in enumerate(rows.tolist()):
        if number != Syscall.TEXT:
            result, clock, grant = rest
            calls[event] = SyscallEntry(
                thread, number, decision, tuple(arguments.tolist()), result, clock, grant, b""
            )
        elif event in calls and decision:
            calls[event] = _with_text(calls[event], rows[at].tobytes()[TEXT_OFFSET:][:decision])
        elif event in calls:
            calls[event] = _with_detail(calls[event], rest[0], arguments.tolist(), rest[1])
    return calls


def _with_text(call: SyscallEntry, text: bytes) -> SyscallEntry:
    if len(call.asked) < 2:
        call = call._replace(text=call.text + text)
    last = [each._replace(text=each.text + text) for each in call.asked[-1:]]
    return call._replace(asked=(*call.asked[:-1], *last))


def _with_detail(call: SyscallEntry, detail: int, words: list[int], more: int) -> SyscallEntry:
    if detail == Detail.ARGUMENTS and call.number != Syscall.OUTCOME:
        least = 0 if call.number >= LINUX_CALLS else 3
        arguments = (*call.arguments[:3], *words)[: max(more, least)]
        return call._replace(arguments=arguments, has_details=True)
    if detail == Detail.REQUEST and len(call.asked) < 2:
        asked = Asked(words[0], bool(words[1]), words[2], more % (1 << 32), more >> 32)
        return call._replace(asked=(*call.asked, asked))
    if detail == Detail.ACT and len(call.acts) < _MAX_ACTS:
        return call._replace(acts=(*call.acts, StoredAct(more % (1 << 32), more >> 32, *words)))
    return call


def _thread(thread: int) -> str:
    return "idle" if thread == NONE else f"thread {thread}"


def _number(value: int) -> str:
    if value >= (1 << 64) - 4096:
        return str(value - (1 << 64))
    return str(value) if value < 1 << 16 else f"{value:#x}"


def _field(name: str, value: int) -> str:
    if name in _HEX_FIELDS:
        return f"{value:#x}"
    if name in ("thread", "previous", "next", "other") and value == NONE:
        return "none"
    if name == "call":
        return call_name(value)
    if name == "number":
        return syscall_name(value)
    names = {"kind": Lane, "operation": Sync, "reason": Reason}.get(name)
    return names.label_of(value) if names else str(value)
